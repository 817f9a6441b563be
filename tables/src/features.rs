//! Features, and the conditions over them that switch the rest of the tables on and off.

use crate::Register;

table_ids! {
    /// A feature of the target.
    FeatureId(u16);
    /// A boolean function of the features: a node of [`Features::decisions`].
    Condition(u16);
}

impl Condition {
    /// Holds under no features.
    pub const NEVER: Condition = Condition(0);
    /// Holds under all features.
    pub const ALWAYS: Condition = Condition(1);
}

table_types! {
    /// The variants of a target, and the names that choose among them.
    pub struct Features {
        /// Features by [`FeatureId`].
        pub list: &'static [Feature],
        /// A decision diagram by [`Condition`], children before parents. The first two entries are placeholders.
        pub decisions: &'static [Decision],
        /// What every valid set of features satisfies, and the message for a set that does not.
        pub requirements: &'static [(Condition, &'static str)],
        /// The architectures that may begin a triple.
        pub architectures: &'static [Preset],
        /// The names that set features when they stand anywhere later in a triple.
        pub platforms: &'static [Preset],
        /// The names that `-mcpu` takes.
        pub processors: &'static [Preset],
        /// The names that `-target-abi` takes. The default is the first whose condition holds.
        pub abis: &'static [Preset],
        /// What is switched on after `-mattr`, where its condition then holds.
        pub defaults: &'static [Preset],
        /// Whether all the functions of a module have to have the same processor and features.
        pub per_module: bool,
        /// The names that `-float-abi` takes. Each allows the ABIs under which its condition holds.
        pub float_abis: &'static [Preset],
        /// The string attributes that switch features on in one function, each named as an `AttributePattern` reads.
        pub attributes: &'static [Preset],
        /// How code can ask about the features.
        pub reflection: Reflection,
        /// Names in `-mattr` that are safe to ignore. A final `*` matches any ending.
        pub ignored: &'static [&'static str],
        /// Names in `-mattr` that keep the allocator from using a register.
        pub reservations: &'static [(&'static str, Register)],
    }

    /// Something that a variant of the target has or lacks.
    pub struct Feature {
        /// Its name in the description.
        pub name: &'static str,
        /// Its name in `-mattr`, or empty if only a preset can set it.
        pub flag: &'static str,
        /// Every feature that it switches on, directly or not.
        pub implies: &'static [FeatureId],
    }

    /// A name for a set of features.
    pub struct Preset {
        /// The name on the command line.
        pub name: &'static str,
        /// When it may be chosen.
        pub when: Condition,
        /// The features that it switches on.
        pub features: &'static [FeatureId],
    }

    /// Functions whose calls the compiler answers. Each takes the address of a string, and gives a number.
    pub struct Reflection {
        /// Their names.
        pub functions: &'static [&'static str],
        /// Each string, when it has an answer, and that answer. The first that fits applies, and with none it is zero.
        pub answers: &'static [(&'static str, Condition, Answer)],
    }

    /// What a reflection gives.
    pub enum Answer {
        /// This number.
        Number(i64),
        /// The value of the module flag with this name, or zero.
        Flag(&'static str),
    }

    /// One test in a decision diagram.
    pub struct Decision {
        /// The feature to test.
        pub feature: FeatureId,
        /// The answer if it is off.
        pub off: Condition,
        /// The answer if it is on.
        pub on: Condition,
    }
}

impl Features {
    /// No features, and no names for any.
    pub const NONE: Features = Features {
        list: &[],
        decisions: &[],
        requirements: &[],
        architectures: &[],
        platforms: &[],
        processors: &[],
        abis: &[],
        defaults: &[],
        per_module: false,
        float_abis: &[],
        attributes: &[],
        reflection: Reflection { functions: &[], answers: &[] },
        ignored: &[],
        reservations: &[],
    };
}
