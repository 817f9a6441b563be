//! A compiler-backend generator that proves its backends total.
