//! Compiles the keeper for the target, so that the library can embed it.
//!
//! A keeper that does not compile never fails the build: the library then embeds an empty file and
//! runs workers without one.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// A static keeper starts sooner and uses less memory, but not every system has a static libc.
const LINKAGES: [&[&str]; 2] = [
    &["-Ctarget-feature=+crt-static", "-Crelocation-model=static"],
    &["-Ctarget-feature=-crt-static"],
];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=keeper");
    let program = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default()).join("seats-keeper");

    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        let [preferred, fallback] = LINKAGES;
        let Err(error) = compile(&program, preferred).or_else(|_| compile(&program, fallback))
        else {
            return Ok(());
        };
        println!("cargo::warning=no keeper: some of a worker's processes may escape");
        for line in error.to_string().lines().take(10) {
            println!("cargo::warning={line}");
        }
    }
    fs::write(program, [])
}

fn compile(program: &Path, linkage: &[&str]) -> io::Result<()> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc
        .args(["keeper/main.rs", "--crate-name=seats_keeper", "--edition=2024"])
        .args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Ccodegen-units=1", "-Cstrip=symbols"])
        .arg("--cap-lints=allow")
        .args(linkage)
        .args(linker_flags())
        .arg("-o")
        .arg(program);
    if let Ok(target) = env::var("TARGET") {
        rustc.arg(format!("--target={target}"));
    }
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    let output = rustc.output()?;
    if output.status.success() {
        Ok(())
    } else {
        Err(io::Error::other(String::from_utf8_lossy(&output.stderr)))
    }
}

/// The part of the host's `RUSTFLAGS` that says how to link for the target. The rest, such as
/// sanitizers and coverage, is not meant for the keeper.
fn linker_flags() -> Vec<String> {
    let encoded = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut words = encoded.split('\x1f');
    let mut flags = Vec::new();
    while let Some(word) = words.next() {
        let flag = match word {
            "-C" | "-L" => format!("{word}{}", words.next().unwrap_or_default()),
            "--sysroot" => format!("{word}={}", words.next().unwrap_or_default()),
            _ => word.to_owned(),
        };
        let wanted = ["-Clinker=", "-Clinker-flavor=", "-Clink-arg", "-L", "--sysroot="];
        if wanted.iter().any(|prefix| flag.starts_with(prefix)) {
            flags.push(flag);
        }
    }
    flags
}
