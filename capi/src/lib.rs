//! The C interface of girih. `include/girih.h` declares it.

// Pointers from C can be read in no other way.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::panic::catch_unwind;

use girih::{Location, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Ok,
    BadOptions,
    BadInput,
    Internal,
}

/// The header's `girih_result`, followed by the buffers that it points into.
#[repr(C)]
pub struct Outcome {
    status: c_int,
    output: *const u8,
    output_size: usize,
    diagnostics: *const c_char,
    line: usize,
    column: usize,
    buffers: [Vec<u8>; 2],
}

impl Outcome {
    fn new(status: Status, mut output: Vec<u8>, diagnostics: &str, location: Option<Location>) -> Outcome {
        let (output_size, diagnostics) = (output.len(), (diagnostics.replace('\0', "\\0") + "\0").into_bytes());
        output.push(0);
        let (line, column) = if let Some(Location::Text { line, column }) = location { (line, column) } else { (0, 0) };
        Outcome {
            status: status as c_int,
            output: output.as_ptr(),
            output_size,
            diagnostics: diagnostics.as_ptr().cast(),
            line,
            column,
            buffers: [output, diagnostics],
        }
    }

    fn failure(status: Status, diagnostics: &str) -> Outcome {
        Outcome::new(status, vec![], diagnostics, None)
    }

    fn of(input: &[u8], flags: &[String]) -> Outcome {
        match girih::llc::options(flags).and_then(|options| girih::compile(input, &options)) {
            Ok(output) => Outcome::new(Status::Ok, output, "", None),
            Err(error) => {
                let status = if error.stage == Stage::Choosing { Status::BadOptions } else { Status::BadInput };
                Outcome::new(status, vec![], &error.to_string(), error.location)
            }
        }
    }
}

/// The values at an address, unless that is null and there should be some.
///
/// # Safety
///
/// Any other address has to hold `count` values for as long as they are used.
unsafe fn values<'a, T>(start: *const T, count: usize) -> Option<&'a [T]> {
    if start.is_null() {
        (count == 0).then_some(&[])
    } else {
        Some(unsafe { std::slice::from_raw_parts(start, count) })
    }
}

/// Compiles a module with some of `girih-llc`'s flags.
///
/// # Safety
///
/// `input` has to hold `input_size` bytes, and `flags` has to hold `flag_count` strings that end in zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn girih_compile(
    input: *const c_void,
    input_size: usize,
    flags: *const *const c_char,
    flag_count: usize,
) -> Box<Outcome> {
    let text =
        |&flag: &*const c_char| (!flag.is_null()).then(|| unsafe { CStr::from_ptr(flag) }.to_string_lossy().into());
    let flags =
        unsafe { values(flags, flag_count) }.and_then(|flags| flags.iter().map(text).collect::<Option<Vec<_>>>());
    Box::new(match (unsafe { values(input.cast(), input_size) }, flags) {
        (None, _) => Outcome::failure(Status::BadInput, "the input is a null pointer"),
        (_, None) => Outcome::failure(Status::BadOptions, "a flag is a null pointer"),
        (Some(input), Some(flags)) => catch_unwind(|| Outcome::of(input, &flags)).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
            Outcome::failure(Status::Internal, &format!("a fault in girih: {}", message.unwrap_or("a panic")))
        }),
    })
}

/// Frees what [`girih_compile`] gave.
#[unsafe(no_mangle)]
pub extern "C" fn girih_free(result: Option<Box<Outcome>>) {
    drop(result);
}

/// The library's version.
#[unsafe(no_mangle)]
pub extern "C" fn girih_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use std::ptr::null;

    use super::*;

    #[test]
    fn null_pointers_are_errors_unless_nothing_is_read_from_them() {
        for (input_size, flags, flag_count, status, words) in [
            (1, null(), 0, Status::BadInput, "null pointer"),
            (0, null(), 1, Status::BadOptions, "null pointer"),
            (0, &null::<c_char>() as *const _, 1, Status::BadOptions, "null pointer"),
            (0, null(), 0, Status::BadOptions, "names no target"),
        ] {
            let outcome = unsafe { girih_compile(null(), input_size, flags, flag_count) };
            assert_eq!((outcome.status, outcome.output_size), (status as c_int, 0));
            assert!(unsafe { CStr::from_ptr(outcome.diagnostics) }.to_string_lossy().contains(words));
            girih_free(Some(outcome));
        }
        girih_free(None);
    }
}
