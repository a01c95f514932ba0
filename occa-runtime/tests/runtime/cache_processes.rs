//! The cache under several processes, each of which is the test itself, run again.

use std::process::Child;
use std::{env, io};

use occa_runtime::Options;

use crate::cache::Project;
use crate::support::{Outcome, assert_passed, is_child, logged, storing, this_test};

fn start_builder(project: &Project) -> io::Result<Child> {
    this_test().env("PROJECT", &project.root).spawn()
}

fn build_as_child() -> Outcome {
    assert_eq!(Project::at(env::var("PROJECT")?.into()).run(&Options::new())?, 7);
    Ok(())
}

#[test]
fn thirty_two_processes_compile_one_kernel_once() -> Outcome {
    if is_child() {
        return build_as_child();
    }
    let project = Project::new(&storing("7"))?;
    project.write("hook", "sleep 1")?;
    for builder in (0..32).map(|_| start_builder(&project)).collect::<Vec<_>>() {
        assert_passed(builder?.wait_with_output()?)?;
    }
    assert_eq!((project.compiles(), project.cached_files().len()), (1, 1));
    Ok(())
}

#[test]
fn processes_that_cannot_lock_are_all_right() -> Outcome {
    if is_child() {
        return build_as_child();
    }
    let project = Project::new(&storing("7"))?;
    project.check(&Options::new(), 7, 1);
    let entry = &project.cached_files()[0];
    std::fs::remove_file(entry)?;
    std::fs::create_dir(entry.parent().unwrap().with_extension("lock"))?;
    for builder in (0..6).map(|_| start_builder(&project)).collect::<Vec<_>>() {
        assert_passed(builder?.wait_with_output()?)?;
    }
    project.check(&Options::new(), 7, project.compiles());
    Ok(())
}

#[test]
fn a_killed_builder_holds_nobody_up() -> Outcome {
    if is_child() {
        return build_as_child();
    }
    let project = Project::new(&storing("7"))?;
    // The first compiler kills the builder that started it, which holds the lock while others wait.
    project.write("hook", "rm hook; sleep 0.5; kill -KILL $PPID; rm -r \"$TMPDIR\"; exit")?;
    let builders = (0..3).map(|_| start_builder(&project)).collect::<io::Result<Vec<_>>>()?;
    let ended = builders.into_iter().map(Child::wait_with_output).collect::<io::Result<Vec<_>>>()?;
    let (killed, survivors): (Vec<_>, Vec<_>) = ended.into_iter().partition(|output| output.status.code().is_none());
    assert_eq!(killed.len(), 1);
    survivors.into_iter().try_for_each(assert_passed)?;
    project.check(&Options::new(), 7, 2);
    Ok(())
}

#[test]
fn a_full_disk_costs_a_warning_and_leaves_nothing() -> Outcome {
    if !is_child() {
        return assert_passed(this_test().output()?);
    }
    let project = Project::new(&storing("7"))?;
    project.write("hook", "ulimit -S -f unlimited")?;
    let compiler = format!("sh {}", shlex::try_quote(project.root.join("compiler").to_str().unwrap())?);
    let job = occa_runtime::Job::new(
        project.root.join("main.okl"),
        &Options::new().cache(project.cache()).compiler(compiler),
    );
    // Room for the source, but not for the entry.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: 4096, rlim_max: libc::RLIM_INFINITY });
    }
    let (built, log) = logged(|| occa_runtime::Compiler::new("Serial", "native")?.compile(&job));
    assert_eq!(built?.signatures().len(), 1);
    assert!(log.contains("WARN: cannot write to the cache"), "{log}");
    assert!(project.cached_files().is_empty());
    Ok(())
}
