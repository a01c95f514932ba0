use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use occa_runtime::{Binary, Cache, Device, Mode, Options, Severity};
use tempfile::TempDir;

use crate::support::{Outcome, kernel, logged, stored, storing};

on_every_back_end!(a_second_build_is_a_hit);

fn a_second_build_is_a_hit(device: &Device) -> Outcome {
    kernel(device, "axpy")?;
    assert!(kernel(device, "axpy")?.binary().was_cached());
    Ok(())
}

/// A folder with `main.okl`, a cache of its own, and a compiler that notes each run.
pub struct Project {
    pub root: PathBuf,
    _owner: Option<TempDir>,
}

impl Project {
    pub fn new(main: &str) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("a $project's ").tempdir()?;
        let project = Self { root: folder.path().into(), _owner: Some(folder) };
        project.write("main.okl", main)?;
        project
            .write("compiler", "cd \"${0%/*}\"; echo >> runs; if [ -e hook ]; then . ./hook; fi; exec c++ \"$@\"")?;
        Ok(project)
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root, _owner: None }
    }

    pub fn write(&self, name: &str, text: &str) -> io::Result<()> {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, text)
    }

    pub fn cache(&self) -> Cache {
        Cache::inside(self.root.join("cache"))
    }

    pub fn compiles(&self) -> usize {
        fs::read(self.root.join("runs")).map_or(0, |lines| lines.len())
    }

    pub fn run(&self, options: &Options) -> occa_runtime::Result<i32> {
        let compiler = format!("sh {}", shlex::try_quote(self.root.join("compiler").to_str().unwrap()).unwrap());
        let options = Options::new().cache(self.cache()).compiler(compiler).merge(options);
        stored(&Device::open(Mode::Serial)?.build_kernel(self.root.join("main.okl"), "store", &options)?)
    }

    /// Checks the kernel's result, and how many compiles there have been in all.
    #[track_caller]
    pub fn check(&self, options: &Options, value: i32, compiles: usize) {
        assert_eq!((self.run(options).unwrap(), self.compiles()), (value, compiles));
    }

    /// The file of each entry, and whatever else is in the cache but for its notes.
    pub fn cached_files(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for item in fs::read_dir(self.cache().path()).unwrap() {
            let path = item.unwrap().path();
            if !path.ends_with("compilers") && !path.ends_with("architectures") {
                files.push(if path.is_dir() { path.join("binary.okl-kernel") } else { path });
            }
        }
        files
    }
}

fn native(value: &str) -> String {
    format!("extern \"C\" void store(int *out) {{ *out = {value}; }}")
}

#[test]
fn the_key_covers_source_defines_and_flags() -> Outcome {
    let project = Project::new(&storing("A + B"))?;
    let options = Options::new().define("A", 1).define("B", 2);
    project.check(&options, 3, 1);
    project.check(&Options::new().define("B", 7).define("B", 2).define("A", 1), 3, 1);
    project.check(&options.clone().define("B", 3), 4, 2);
    project.check(&options.clone().compiler_flags("-O1"), 3, 3);
    project.check(&options.clone().optimize(false), 3, 4);
    project.check(&options.clone().add_barriers(false), 3, 5);
    project.check(&options.clone().cache(None), 3, 6);
    project.check(&options, 3, 6);
    project.write("main.okl", &storing("A - B"))?;
    project.check(&options, -1, 7);
    Ok(())
}

#[test]
fn a_replaced_compiler_is_noticed() -> Outcome {
    let project = Project::new(&storing("1"))?;
    let script = project.root.join("compiler");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;
    project.check(&Options::new(), 1, 1);
    File::open(&script)?.set_modified(SystemTime::UNIX_EPOCH)?;
    project.check(&Options::new(), 1, 2);
    Ok(())
}

#[test]
fn a_header_edited_with_the_same_size_and_date_is_noticed() -> Outcome {
    for (text, options) in [(storing("VALUE"), Options::new()), (native("VALUE"), Options::new().native(true))] {
        let project = Project::new(&format!("#include \"sub/outer.h\"\n{text}"))?;
        project.write("sub/outer.h", "#pragma once\n#include \"../sub/outer.h\"\n  #  include \"inner.h\"")?;
        for (value, compiles) in [(1, 1), (1, 1), (2, 2), (2, 2)] {
            project.write("sub/inner.h", &format!("#define VALUE {value}"))?;
            File::open(project.root.join("sub/inner.h"))?.set_modified(SystemTime::UNIX_EPOCH)?;
            project.check(&options, value, compiles);
        }
    }
    Ok(())
}

#[test]
fn a_header_that_shadows_another_is_noticed() -> Outcome {
    for (text, options) in [(storing("VALUE"), Options::new()), (native("VALUE"), Options::new().native(true))] {
        let project = Project::new(&format!("#include <value.h>\n{text}"))?;
        let options = options.include_path(project.root.join("first")).include_path(project.root.join("second"));
        project.write("second/value.h", "#define VALUE 2")?;
        project.check(&options, 2, 1);
        project.write("first/value.h", "#define VALUE 1")?;
        project.check(&options, 1, 2);
        fs::remove_file(project.root.join("first/value.h"))?;
        project.check(&options, 2, 3);
    }
    Ok(())
}

#[test]
fn a_header_that_only_the_compiler_reads_is_noticed() -> Outcome {
    let project = Project::new(&format!("#include <theirs.h>\n{}", storing("VALUE")))?;
    let folder = shlex::try_quote(project.root.join("system").to_str().unwrap())?.into_owned();
    let options = Options::new().compiler_flags(format!("-isystem {folder}"));
    for (value, compiles) in [(1, 1), (1, 1), (2, 2)] {
        project.write("system/theirs.h", &format!("#define VALUE {value}"))?;
        project.check(&options, value, compiles);
    }
    Ok(())
}

#[test]
fn a_native_header_named_by_a_macro_is_never_stale() -> Outcome {
    let project = Project::new(&format!("#define NAME \"value.h\"\n#include NAME\n{}", native("VALUE")))?;
    for value in [1, 2] {
        project.write("value.h", &format!("#define VALUE {value}"))?;
        project.check(&Options::new().native(true), value, value as usize);
    }
    Ok(())
}

#[test]
fn a_header_edited_during_the_compile_is_not_cached() -> Outcome {
    let project = Project::new(&format!("#include \"value.h\"\n{}", native("VALUE")))?;
    project.write("hook", "echo '#define VALUE 2' > value.h; rm hook")?;
    for (value, compiles) in [(2, 1), (1, 2)] {
        project.write("value.h", "#define VALUE 1")?;
        project.check(&Options::new().native(true), value, compiles);
    }
    Ok(())
}

#[test]
fn a_damaged_entry_costs_a_rebuild_and_a_warning() -> Outcome {
    let project = Project::new(&storing("5"))?;
    project.check(&Options::new(), 5, 1);
    let entry = &project.cached_files()[0];
    let whole = fs::read(entry)?;
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let damaged =
        [Vec::new(), whole[..20].into(), whole[..whole.len() - 1].into(), flipped(60), flipped(whole.len() / 2)];
    for (earlier, bytes) in damaged.iter().enumerate() {
        fs::write(entry, bytes)?;
        let ((), log) = logged(|| project.check(&Options::new(), 5, earlier + 2));
        assert!(log.contains("WARN: ignoring the cache entry"), "{log}");
    }
    fs::write(entry, flipped(8))?;
    let ((), log) = logged(|| project.check(&Options::new(), 5, 7));
    assert!(!log.contains("WARN"), "another version is a plain miss: {log}");
    project.check(&Options::new(), 5, 7);
    Ok(())
}

#[test]
fn a_moved_cache_still_hits_and_keeps_its_warnings() -> Outcome {
    let project = Project::new(&format!("#warning careful\n{}", storing("5")))?;
    let device = Device::open(Mode::Serial)?;
    let moved = project.root.join("elsewhere");
    let build = |cache| device.build_module(project.root.join("main.okl"), &Options::new().cache(cache));
    build(project.cache())?;
    assert_eq!(fs::metadata(project.cache().path())?.permissions().mode() & 0o777, 0o700);
    fs::rename(project.root.join("cache"), &moved)?;
    let module = build(Cache::inside(moved))?;
    assert!(module.binary().was_cached() && module.binary().warnings()[0].contains("careful"));
    let [warning] = module.binary().diagnostics() else { panic!("there should be one warning") };
    assert_eq!((warning.severity, warning.range.as_ref().unwrap().line), (Severity::Warning, 1));
    assert_eq!(warning.to_string(), module.binary().warnings()[0]);
    assert_eq!(stored(&module.kernel("store")?)?, 5);
    Ok(())
}

#[test]
fn a_builds_folder_can_be_loaded_or_copied_to_another_node() -> Outcome {
    let project = Project::new(&storing("5"))?;
    let device = Device::open(Mode::Serial)?;
    let build = |cache| device.build_kernel(project.root.join("main.okl"), "store", &Options::new().cache(cache));
    let built = build(project.cache())?.binary().clone();
    let file = built.path().unwrap();
    assert_eq!(file.parent().unwrap(), project.cache().path().join(built.key()));
    assert_eq!(fs::read_dir(file.parent().unwrap())?.count(), 1);

    let read = unsafe { Binary::from_bytes(&fs::read(file)?) }?;
    assert_eq!((read.key(), read.path()), (built.key(), None));
    assert_eq!(stored(&device.load(&read)?.kernel("store")?)?, 5);

    let node = project.root.join("node");
    let copy = node.join("cache").join(built.key()).join(file.file_name().unwrap());
    fs::create_dir_all(copy.parent().unwrap())?;
    fs::copy(file, &copy)?;
    let hit = build(Cache::inside(&node))?;
    assert!(hit.binary().was_cached());
    assert_eq!((hit.binary().key(), hit.binary().path()), (built.key(), Some(copy.as_path())));

    project.write("node/cache/0123456789abcdef/binary", "OCCA's own")?;
    assert_eq!(Cache::inside(&node).clear()?.entries, 1);
    assert_eq!(fs::read_dir(node.join("cache"))?.count(), 1);
    Ok(())
}

#[test]
fn an_unwritable_folder_costs_a_warning() -> Outcome {
    let project = Project::new(&storing("5"))?;
    // Permissions would not stop root.
    project.write("cache", "a file in the folder's place")?;
    let ((), log) = logged(|| project.check(&Options::new(), 5, 1));
    assert!(log.contains("WARN: cannot write to the cache"), "{log}");
    project.check(&Options::new(), 5, 2);
    Ok(())
}

#[test]
fn trimming_takes_the_least_recently_used_and_only_ours() -> Outcome {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    let project = Project::new(&storing("V"))?;
    let variant = |value| Options::new().define("V", value);
    let cache = project.cache();
    let mut entries = Vec::new();
    assert_eq!(cache.clear()?.entries, 0);
    for days in 1..=4 {
        project.check(&variant(days), days, days as usize);
        entries.extend(project.cached_files().into_iter().find(|file| !entries.contains(file)));
        File::open(entries.last().unwrap())?.set_modified(SystemTime::now() - DAY * days as u32)?;
    }
    project.check(&variant(4), 4, 4);
    let left = || entries.iter().map(|entry| entry.exists()).collect::<Vec<_>>();
    assert_eq!((cache.trim_older_than(DAY * 5 / 2)?.entries, left()), (1, vec![true, true, false, true]));
    assert_eq!((cache.trim_to_size(cache.usage()?.bytes - 1)?.entries, left()), (1, vec![true, false, false, true]));
    project.write("cache/okl/notes.kernel", "somebody else's")?;
    let neighbours = cache.path().with_file_name("cache").join(format!("{}.kernel", "a".repeat(32)));
    fs::create_dir(neighbours.parent().unwrap())?;
    fs::write(&neighbours, "somebody else's")?;
    assert_eq!(cache.clear()?.entries, 2);
    fs::remove_file(neighbours)?;
    assert_eq!(project.cached_files(), [cache.path().join("notes.kernel")]);
    Ok(())
}
