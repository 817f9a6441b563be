//! Compiles a module from memory to memory, and shows what an error tells.

use girih::{Error, FileType, Location, Options};

const MODULE: &str = include_str!("gcd.ll");

fn main() -> Result<(), Error> {
    let options = Options { file_type: FileType::Object, ..Options::default() };
    println!("an object of {} bytes", girih::compile(MODULE.as_bytes(), &options)?.len());

    // Options can also be spelled as llc's flags.
    let options = girih::llc::options(["-O2", "-mcpu=sifive-u74"])?;
    print!("{}", String::from_utf8_lossy(&girih::compile(MODULE.as_bytes(), &options)?));

    let faulty = MODULE.replace("ret ", "return ");
    if let Err(Error { stage, message, location: Some(Location::Text { line, .. }), function, .. }) =
        girih::compile(faulty.as_bytes(), &options)
    {
        println!("{stage:?} stopped at line {line}, in {function:?}: {message}");
    }
    Ok(())
}
