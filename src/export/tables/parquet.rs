//! A folder with a Parquet file for each table.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use jiff::Timestamp;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::Work;
use crate::ocds::flatten::{Column, ColumnType, Table};

/// About how much memory a row group takes while it is gathered.
const GROUP_BYTES: usize = 32 << 20;

/// One column of a row group.
#[derive(Default)]
struct Gathered {
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    text: String,
    /// Where each value ends in the text.
    ends: Vec<usize>,
}

pub fn write(work: Work<'_>, folder: &Path) -> Result<()> {
    fs::create_dir(folder)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
    let properties = Arc::new(properties.set_statistics_enabled(EnabledStatistics::Chunk).build());
    for table in &work.tables.all {
        let fields = table.columns.iter().map(|column| field(column).map(Arc::new)).collect::<Result<_>>()?;
        let schema = Type::group_type_builder(&table.name).with_fields(fields).build()?;
        let file = File::create_new(folder.join(format!("{}.parquet", table.name)))?;
        let mut writer = SerializedFileWriter::new(file, schema.into(), properties.clone())?;
        let mut group: Vec<_> = table.columns.iter().map(|_| Gathered::default()).collect();
        let mut size = 0;
        work.each_row(table, |row| {
            for (cell, column) in row.iter().zip(&mut group) {
                column.levels.push(cell.is_some().into());
                if let Some(cell) = cell {
                    column.text.push_str(cell.text);
                    column.ends.push(column.text.len());
                    size += cell.text.len() + size_of::<usize>();
                }
            }
            size += row.len() * size_of::<i16>();
            if size < GROUP_BYTES {
                return Ok(());
            }
            size = 0;
            write_group(&mut writer, table, &mut group)
        })?;
        if size > 0 {
            write_group(&mut writer, table, &mut group)?;
        }
        writer.close()?;
    }
    Ok(())
}

fn field(column: &Column) -> Result<Type> {
    let (physical, logical) = match column.column_type {
        ColumnType::Text | ColumnType::Mixed => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        ColumnType::Instant => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
        ColumnType::Boolean => (Physical::BOOLEAN, None),
        ColumnType::Integer => (Physical::INT64, None),
        ColumnType::Float => (Physical::DOUBLE, None),
    };
    let field = Type::primitive_type_builder(&column.name, physical).with_logical_type(logical);
    Ok(field.with_repetition(Repetition::OPTIONAL).build()?)
}

/// Writes a row group, and leaves it empty.
fn write_group(writer: &mut SerializedFileWriter<File>, table: &Table, group: &mut [Gathered]) -> Result<()> {
    let mut out = writer.next_row_group()?;
    for (column, gathered) in table.columns.iter().zip(group.iter_mut().map(std::mem::take)) {
        let out = out.next_column()?.context("a row group has too few columns")?;
        match column.column_type {
            ColumnType::Text | ColumnType::Mixed => {
                gathered.write::<ByteArrayType>(out, |text| Ok(ByteArray::from(text)))
            }
            ColumnType::Instant => gathered
                .write::<Int64Type>(out, |text| Ok(str::from_utf8(&text)?.parse::<Timestamp>()?.as_microsecond())),
            ColumnType::Boolean => gathered.write::<BoolType>(out, |text| Ok(text == "true")),
            ColumnType::Integer => gathered.write::<Int64Type>(out, |text| Ok(str::from_utf8(&text)?.parse()?)),
            ColumnType::Float => gathered.write::<DoubleType>(out, |text| Ok(str::from_utf8(&text)?.parse()?)),
        }?;
    }
    Ok(out.close().map(drop)?)
}

impl Gathered {
    fn write<T: DataType>(self, mut out: SerializedColumnWriter, convert: fn(Bytes) -> Result<T::T>) -> Result<()> {
        let (text, mut start) = (Bytes::from(self.text), 0);
        let values = self.ends.iter().map(|end| convert(text.slice(std::mem::replace(&mut start, *end)..*end)));
        out.typed::<T>().write_batch(&values.collect::<Result<Vec<_>>>()?, Some(&self.levels), None)?;
        Ok(out.close()?)
    }
}
