//! Runs a linker, or another outside tool, with objects in place of the bitcode among its inputs.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::read::archive::ArchiveFile;
use rayon::prelude::*;

use crate::jobs::{self, Job};
use crate::{Result, backend};

/// An object or archive that has bitcode in it.
struct Input {
    /// The index of the argument that names it.
    position: usize,
    is_archive: bool,
    /// What errors call each member, and its contents. An object is its own only member.
    members: Vec<(String, Vec<u8>)>,
}

pub fn run(job: &Job, scratch: &Path) -> Result<()> {
    // Clang gives every linker the emulation, and no other tool.
    let inputs = if job.has("-m") { inputs(job)? } else { vec![] };
    let flags = flags(job);
    let objects = inputs.par_iter().map(|input| replace(input, &flags, scratch)).collect::<Result<Vec<_>>>()?;
    let mut arguments: Vec<_> = job.arguments.iter().map(OsString::as_os_str).collect();
    inputs.iter().zip(&objects).for_each(|(input, object)| arguments[input.position] = object.as_os_str());

    let mut command = Command::new(&job.program);
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        // These are for LLVM's own plugin, which has nothing left to do.
        if argument == "-plugin" || argument == "-plugin-opt" {
            arguments.next();
        } else if !argument.as_encoded_bytes().starts_with(b"-plugin-opt=") {
            command.arg(argument);
        }
    }
    jobs::run(&mut command).map_err(|message| message.or_else(|| Some(format!("`{}` failed", job.program.display()))))
}

/// What the options for the plugin ask of the backend, as flags of `girih-llc`. Linkers drop unused sections.
fn flags(job: &Job) -> Vec<String> {
    let level = if job.joined("-plugin-opt=O").next_back() == Some("0") { "-O0" } else { "-O2" };
    let mut flags = [level, "-filetype=obj", "-function-sections", "-data-sections"].map(String::from).to_vec();
    flags.extend(job.joined("-plugin-opt=mcpu=").next_back().map(|cpu| format!("-attribute=target-cpu={cpu}")));
    flags
}

/// The inputs that have bitcode. Libraries are searched for only if the job expects some.
fn inputs(job: &Job) -> Result<Vec<Input>> {
    let expects_bitcode = job.joined("-plugin-opt").next().is_some();
    let folders: Vec<_> = job.joined("-L").map(OsStr::new).chain(job.values("-L")).map(Path::new).collect();
    let (mut inputs, mut is_static) = (vec![], job.has("-static"));
    for (position, argument) in job.arguments.iter().enumerate() {
        let path = match argument.to_str() {
            _ if position > 0 && job.arguments[position - 1] == "-o" => None,
            Some(mode @ ("-Bstatic" | "-Bdynamic")) => {
                is_static = mode == "-Bstatic";
                None
            }
            Some(flag) if flag.starts_with('-') => {
                flag.strip_prefix("-l").filter(|_| expects_bitcode).and_then(|name| library(name, &folders, is_static))
            }
            _ => Some(PathBuf::from(argument)),
        };
        if let Some(path) = path.filter(|path| path.is_file()) {
            inputs.extend(read(&path, position).map_err(|error| format!("cannot read `{}`: {error}", path.display()))?);
        }
    }
    Ok(inputs)
}

/// The file that `-lNAME` stands for.
fn library(name: &str, folders: &[&Path], is_static: bool) -> Option<PathBuf> {
    let files = match name.strip_prefix(':') {
        Some(file) => vec![file.to_owned()],
        None if is_static => vec![format!("lib{name}.a")],
        None => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file))).find(|path| path.is_file())
}

fn is_bitcode(bytes: &[u8]) -> bool {
    bytes.starts_with(b"BC\xc0\xde")
}

/// A file, if it has any bitcode.
fn read(path: &Path, position: usize) -> std::result::Result<Option<Input>, Box<dyn std::error::Error>> {
    let (mut file, mut bytes) = (File::open(path)?, vec![]);
    file.by_ref().take(8).read_to_end(&mut bytes)?;
    let is_archive = bytes == object::archive::MAGIC || bytes == object::archive::THIN_MAGIC;
    if !is_archive && !is_bitcode(&bytes) {
        return Ok(None);
    }
    file.read_to_end(&mut bytes)?;
    if !is_archive {
        return Ok(Some(Input { position, is_archive, members: vec![(path.display().to_string(), bytes)] }));
    }
    let mut members = vec![];
    for member in ArchiveFile::parse(&*bytes)?.members() {
        let member = member?;
        let name = String::from_utf8_lossy(member.name());
        let contents =
            if member.is_thin() { fs::read(path.with_file_name(&*name))? } else { member.data(&*bytes)?.into() };
        members.push((format!("{}({name})", path.display()), contents));
    }
    Ok(members.iter().any(|(_, contents)| is_bitcode(contents)).then_some(Input { position, is_archive, members }))
}

/// Makes the object or archive that takes an input's place.
fn replace(input: &Input, flags: &[String], scratch: &Path) -> Result<PathBuf> {
    let object = |(index, (name, contents)): (usize, &(String, Vec<u8>))| {
        let path = scratch.join(format!("{}-{index}.o", input.position));
        if is_bitcode(contents) {
            backend::llc(contents, name, flags, path.as_os_str())?;
        } else {
            fs::write(&path, contents).map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
        }
        Ok(path)
    };
    let mut objects = input.members.par_iter().enumerate().map(object).collect::<Result<Vec<_>>>()?;
    if !input.is_archive {
        return Ok(objects.swap_remove(0));
    }
    // It stays an archive, so that the linker takes only the members that it needs.
    let archive = scratch.join(format!("{}.a", input.position));
    jobs::run(Command::new("ar").arg("qcs").arg(&archive).args(objects)).map(|()| archive)
}
