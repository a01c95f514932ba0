//! The `okl` command. It is a library only so that the Python package can hold it too.

mod build_list;
mod commands;
mod flags;
mod invocation;
mod process;
mod report;
mod values;
mod verdict;

use std::ffi::OsString;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use commands::{bench, check, clear, compile, machine, run, translate, tune};

/// Compile and launch OKL kernels on CUDA, HIP, OpenCL, SYCL and the CPU
#[derive(Parser)]
#[command(name = "okl", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Report each build, compiler command and cache hit
    #[arg(short, long, global = true, display_order = 100)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Print the code that a kernel file becomes
    Translate(translate::Translate),
    /// Build kernel files into the cache, or export one
    Compile(compile::Compile),
    /// Run a kernel once and print its results
    Run(run::Run),
    /// Time a kernel
    Bench(bench::Bench),
    /// Find the fastest of a kernel's variants
    Tune(tune::Tune),
    /// Find mistakes in a kernel file
    Check(check::Check),
    /// List the devices, and say what each missing back end needs
    Info,
    /// List the back ends that this machine can run
    Modes,
    /// Show the cache and the environment variables
    Env,
    /// Empty or trim the cache
    Clear(clear::Clear),
    /// Print the version
    Version {
        /// That of the OKL language, not of this program
        #[arg(long)]
        okl: bool,
    },
    /// Print a shell's completion script
    Autocomplete {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// Runs a command line, which starts with the program's name, and gives the exit status. A process calls it once.
#[doc(hidden)]
pub fn run(words: Vec<OsString>) -> u8 {
    let cli = Cli::parse_from(words);
    report::start_logging(cli.verbose);
    report::exit_status(cli.command.execute())
}

impl Command {
    fn execute(self) -> Result<()> {
        match self {
            Self::Translate(command) => command.execute(),
            Self::Compile(command) => command.execute(),
            Self::Run(command) => command.execute(),
            Self::Bench(command) => command.execute(),
            Self::Tune(command) => command.execute(),
            Self::Check(command) => command.execute(),
            Self::Clear(command) => command.execute(),
            Self::Info => report::print(machine::info()),
            Self::Modes => report::print(machine::modes()),
            Self::Env => report::print(machine::environment()?),
            Self::Version { okl: true } => report::print("2.0.0\n"),
            Self::Version { okl: false } => report::print(concat!(env!("CARGO_PKG_VERSION"), "\n")),
            Self::Autocomplete { shell } => {
                // The generator panics if it cannot write.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "okl", &mut script);
                report::print(String::from_utf8(script)?)
            }
        }
    }
}
