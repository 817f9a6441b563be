//! From the reader's graph to one in which every node can be selected.

/// What a hook makes nodes with.
pub struct HookContext<'a, 'b>(std::marker::PhantomData<(&'a (), &'b ())>);
