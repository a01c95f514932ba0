//! Runs a compiler on files in a temporary folder.

use std::process::{Command, Output, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use crate::options::Settings;
use crate::toolchain::Recipe;
use crate::{Error, Result};

/// The folder and the compiler of one build.
pub(super) struct Workspace<'a> {
    pub recipe: &'a Recipe,
    pub settings: &'a Settings,
    folder: TempDir,
}

impl<'a> Workspace<'a> {
    pub fn new(recipe: &'a Recipe, settings: &'a Settings) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("okl-").tempdir().map_err(Error::io(env::temp_dir()))?;
        Ok(Self { recipe, settings, folder })
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Writes a file and returns its path.
    pub fn write(&self, name: &str, text: &str) -> Result<String> {
        let path = self.path(name);
        fs::write(&path, text).map_err(Error::io(&path))?;
        Ok(path)
    }

    /// Writes a source file in the build's language, and returns the words that hand it to the compiler.
    pub fn source(&self, stem: &str, text: &str) -> Result<Vec<String>> {
        if self.settings.plain_c {
            // A C++ compiler takes even a `.c` file for C++.
            Ok(vec!["-xc".into(), self.write(&format!("{stem}.c"), text)?])
        } else {
            Ok(vec![self.write(&format!("{stem}.cpp"), text)?])
        }
    }

    /// Runs the user's command with `flags` after it.
    pub fn run(&self, flags: &[String]) -> Result<Output> {
        let tool = &self.recipe.tool;
        let mut command = match &self.settings.environment_script {
            None => Command::new(tool),
            Some(script) => {
                // Scripts such as `source setvars.sh` need bash. The command is moved out of the positional parameters,
                // which a sourced script would read as its own, and the shell never parses it.
                let program =
                    format!("okl_command=(\"$@\"); set --\n{{ {script}\n}} >&2 && exec \"${{okl_command[@]}}\"");
                let mut shell = Command::new("bash");
                shell.args(["-c", &program, "bash"]).arg(tool);
                shell
            }
        };
        command.args(&self.recipe.arguments).args(flags).stdin(Stdio::null());
        // The compiler's temporary files go where ours do, and are removed with them.
        command.env("TMPDIR", self.folder.path());
        let output = command.output();
        output.map_err(Error::io(command.get_program()))
    }
}
