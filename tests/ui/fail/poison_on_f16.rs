//! A new op has rules for every way of holding a scalar but one.

static TOY: girih::Target = girih::target! {
    include "../toy.gtd";

    op new_poison<T: scalar>() -> T { ir "bitcast {T} poison to {T}"; }

    legalize (new_poison) if legal(T) => 0;
    legalize (new_poison) if promoted(T) || softened(T) => (outer (new_poison<inner(T)>));
    legalize (new_poison) if expanded(T) => (pair (new_poison<lo(T)>), (new_poison<hi(T)>));
};

fn main() {}
