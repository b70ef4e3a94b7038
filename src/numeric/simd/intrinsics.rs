//! Macros that turn a list of intrinsics into the methods of a vector type.
//!
//! Each such type is private to its file, and is handed only to kernels that run once its instructions are known to exist.

macro_rules! intrinsics {
    ($(fn $name:ident($($parameter:tt)*) -> Self { $body:expr })*) => {$(
        #[inline(always)]
        fn $name($($parameter)*) -> Self {
            // SAFETY: the CPU has the instructions wherever the type is used, and a row has the size and alignment to load.
            Self(unsafe { $body })
        }
    )*};
}

macro_rules! operators {
    ($vector:ident: $($operator:ident $method:ident $intrinsic:ident),*) => {$(
        impl std::ops::$operator for $vector {
            type Output = Self;

            intrinsics! { fn $method(self, other: Self) -> Self { $intrinsic(self.0, other.0) } }
        }
    )*};
}

pub(super) use {intrinsics, operators};
