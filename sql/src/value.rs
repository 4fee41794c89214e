//! The three types that statements take and rows hold.

use mdhive_proto::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
    Blob(&'a [u8]),
}

impl From<i64> for Value<'_> {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(value: &'a str) -> Self {
        Self::Text(value)
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(value: &'a String) -> Self {
        Self::Text(value)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(value: &'a [u8]) -> Self {
        Self::Blob(value)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(crate) trait Columns {
    fn column(&self, index: usize) -> Result<Value<'_>>;
    fn count(&self) -> usize;
}

pub struct Row<'a>(pub(crate) &'a dyn Columns);

impl Row<'_> {
    pub(crate) fn values(&self) -> Result<Vec<Value<'_>>> {
        (0..self.0.count()).map(|index| self.0.column(index)).collect()
    }

    pub fn get<'a, T: Column<'a>>(&'a self, index: usize) -> Result<T> {
        let value = self.0.column(index)?;
        T::read(value)
            .ok_or_else(|| Error::internal(format!("column {index} holds a value of the wrong type")))
    }
}

/// A type that a column can be read as.
pub trait Column<'a>: Sized {
    fn read(value: Value<'a>) -> Option<Self>;
}

impl Column<'_> for i64 {
    fn read(value: Value) -> Option<Self> {
        if let Value::Integer(value) = value { Some(value) } else { None }
    }
}

impl<'a> Column<'a> for &'a str {
    fn read(value: Value<'a>) -> Option<Self> {
        if let Value::Text(value) = value { Some(value) } else { None }
    }
}

impl<'a> Column<'a> for &'a [u8] {
    fn read(value: Value<'a>) -> Option<Self> {
        if let Value::Blob(value) = value { Some(value) } else { None }
    }
}

impl Column<'_> for String {
    fn read(value: Value) -> Option<Self> {
        <&str>::read(value).map(str::to_owned)
    }
}

impl Column<'_> for Vec<u8> {
    fn read(value: Value) -> Option<Self> {
        <&[u8]>::read(value).map(<[u8]>::to_vec)
    }
}

impl<'a, T: Column<'a>> Column<'a> for Option<T> {
    fn read(value: Value<'a>) -> Option<Self> {
        if let Value::Null = value { Some(None) } else { T::read(value).map(Some) }
    }
}
