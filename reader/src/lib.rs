//! Reads LLVM IR, as text or bitcode, into the module form of the runtime.
