//! Finds the variant of a target that an ELF file was made for.

use girih_runtime::asm::{is_object_for, marks_of};
use girih_runtime::ir::{Module, ModuleFlags};
use girih_runtime::{Subtarget, Target};

use super::error::Fault;
use super::variants::Choice;
use super::{Error, Options, subtarget_for};

/// The variant that an ELF file's header and attributes show, in all that the options leave open.
pub fn subtarget_of_object(targets: &[Target], object: &[u8], options: &Options) -> Result<Subtarget, Error> {
    let mut options = options.clone();
    if options.triple.is_none() {
        options.triple = architecture_of(targets, object);
    }
    if options.triple.is_none() {
        return Err(Fault::new("this is not an ELF file for any known architecture").locate(&[]));
    }
    let plain = subtarget_for(targets, &options)?;
    let (elf_flags, variant) = marks_of(&plain, object).map_err(|error| Error::in_text(error, &[]))?;

    // Where attributes list the features, a processor could only add some that the file lacks.
    let features = &plain.tables.features;
    let processors = features.processors.iter().filter(|_| options.cpu.is_none() && variant.is_none());
    let cpus = [options.cpu.clone()].into_iter().chain(processors.map(|processor| Some(processor.name.to_owned())));
    let abis = features.abis.iter().map(|abi| Some(abi.name.to_owned()));
    let pairs = cpus.flat_map(|cpu| [None].into_iter().chain(abis.clone()).map(move |abi| (cpu.clone(), abi)));
    let candidates = pairs.filter_map(|(cpu, abi)| {
        let flags = ModuleFlags { abi, variants: variant.iter().cloned().collect(), ..ModuleFlags::default() };
        let options = Options { cpu, ..options.clone() };
        let mut choice = Choice::new(targets, &options, None).ok()?;
        choice.heed(&flags);
        Some(choice.variants(&Module { flags, ..Module::default() }).ok()?.into_module())
    });
    // Other tools may set flags that the description does not know.
    Ok(candidates.min_by_key(|subtarget| (subtarget.elf_flags() ^ elf_flags).count_ones()).unwrap_or(plain))
}

fn architecture_of(targets: &[Target], object: &[u8]) -> Option<String> {
    let architectures = targets.iter().flat_map(|target| target.tables.features.architectures);
    architectures.map(|architecture| architecture.name.to_owned()).find(|name| {
        let options = Options { triple: Some(name.clone()), ..Options::default() };
        subtarget_for(targets, &options).is_ok_and(|subtarget| is_object_for(&subtarget, object))
    })
}
