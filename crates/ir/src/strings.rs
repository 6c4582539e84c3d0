//! Interned byte strings. LLVM's names and strings need not be UTF-8.

use std::borrow::Cow;

use crate::Context;
use crate::interner::Interner;

/// An interned byte string. The default is the empty one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Str(pub(crate) u32);

macro_rules! well_known {
    ($($name:ident $text:literal,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum WellKnown { $($name,)* }

        impl Str {
            $(#[doc = concat!("`\"", $text, "\"`")] pub const $name: Str = Str(WellKnown::$name as u32);)*
        }

        const WELL_KNOWN: &[&str] = &[$($text,)*];
    };
}

well_known! {
    EMPTY "",
    SINGLE_THREAD "singlethread",
    DBG "dbg",
    TBAA "tbaa",
    TBAA_STRUCT "tbaa.struct",
    PROF "prof",
    RANGE "range",
    NONNULL "nonnull",
    NOUNDEF "noundef",
    ALIGN "align",
    DEREFERENCEABLE "dereferenceable",
    DEREFERENCEABLE_OR_NULL "dereferenceable_or_null",
    INVARIANT_LOAD "invariant.load",
    ALIAS_SCOPE "alias.scope",
    NOALIAS "noalias",
    NONTEMPORAL "nontemporal",
    UNPREDICTABLE "unpredictable",
    LOOP "llvm.loop",
    ACCESS_GROUP "llvm.access.group",
    ASSIGN_ID "DIAssignID",
    SRCLOC "srcloc",
    HEAP_ALLOC_SITE "heapallocsite",
}

impl Str {
    /// Whether this is the empty string, which also stands for an absent name.
    #[inline]
    pub fn is_empty(self) -> bool {
        self == Self::EMPTY
    }

    /// For side tables, which [`Context::string_count`] sizes. Not deterministic.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) fn new_string_table() -> Interner<Box<[u8]>> {
    let table = Interner::default();
    for text in WELL_KNOWN {
        table.intern_slice(text.as_bytes());
    }
    table
}

impl Context {
    /// Interns a string.
    pub fn intern(&self, bytes: impl AsRef<[u8]>) -> Str {
        Str(self.strings.intern_slice(bytes.as_ref()))
    }

    /// The string with these bytes, if anything has interned it.
    pub fn find_string(&self, bytes: impl AsRef<[u8]>) -> Option<Str> {
        let bytes = bytes.as_ref();
        self.strings.find(bytes, |item| **item == *bytes).map(Str)
    }

    /// The bytes of a string.
    #[inline]
    pub fn bytes(&self, string: Str) -> &[u8] {
        self.strings.get(string.0)
    }

    /// A string as text, for messages.
    pub fn text(&self, string: Str) -> Cow<'_, str> {
        String::from_utf8_lossy(self.bytes(string))
    }

    /// One more than the largest [`Str::index`].
    pub fn string_count(&self) -> usize {
        self.strings.len() as usize
    }
}
