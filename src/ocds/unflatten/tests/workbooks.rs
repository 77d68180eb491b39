use std::io::Cursor;

use serde_json::json;
use zip::write::SimpleFileOptions;

use super::*;

fn zipped(members: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in members {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// A workbook of one sheet, with these headings in row 1. Style 1 is a date, and style 2 a percentage.
fn xlsx(properties: &str, headings: &[&str], rows: &str, after_rows: &str) -> Vec<u8> {
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind, target| {
        format!(r#"<Relationships><Relationship Id="r1" Type="{TYPES}/{kind}" Target="{target}"/></Relationships>"#)
    };
    let header: String =
        headings.iter().map(|text| format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#)).collect();
    let sheets = r#"<sheets><sheet name="s" state="hidden" r:id="r1"/></sheets>"#;
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="9"/></cellXfs></styleSheet>"#;
    zipped(&[
        ("[Content_Types].xml", "<Types/>"),
        ("_rels/.rels", &link("officeDocument", "xl/workbook.xml")),
        ("xl/_rels/workbook.xml.rels", &link("worksheet", "s.xml")),
        ("xl/workbook.xml", &format!(r#"<workbook xmlns:r="{TYPES}"><workbookPr {properties}/>{sheets}</workbook>"#)),
        ("xl/styles.xml", styles),
        ("xl/s.xml", &format!("<worksheet><sheetData><row>{header}</row>{rows}</sheetData>{after_rows}</worksheet>")),
    ])
}

fn ods(headings: &[&str], rows: &str) -> Vec<u8> {
    let header: String =
        headings.iter().map(|text| format!("<t:table-cell><x:p>{text}</x:p></t:table-cell>")).collect();
    let table = format!(r#"<t:table t:name="s"><t:table-row>{header}</t:table-row>{rows}</t:table>"#);
    zipped(&[(
        "content.xml",
        &format!("<o:document-content><o:spreadsheet>{table}</o:spreadsheet></o:document-content>"),
    )])
}

#[test]
fn xlsx_cells_take_their_fields_types() {
    let headings = ["id", "date", "tender/value/amount", "tender/hasEnquiries", "tender/title", "x", "language"];
    let row = r#"<row><c><v>1.0</v></c><c s="1"><v>42916.5</v></c><c s="2"><f>3/20</f><v>0.15</v></c><c><v>0</v></c>
        <c t="b"><v>1</v></c><c><v>3.2999999999999998</v></c><c><f>A1</f></c></row>"#;
    let options = UnflattenOptions { timezone: Some("Europe/London".into()), ..UnflattenOptions::default() };
    let outcome = file("download", xlsx(r#"date1904="1""#, &headings, row, ""), &options).unwrap();
    let tender = json!({"value": {"amount": 0.15}, "hasEnquiries": false, "title": "true"});
    assert_eq!(
        outcome.releases(),
        json!([{"id": "1", "date": "2021-07-01T12:00:00+01:00", "tender": tender, "x": 3.3}])
    );
    outcome.assert_warned(&["sheet \"s\", row 2, column G: the formula has no stored result"]);
}

#[test]
fn only_the_first_cell_of_a_merged_range_has_a_value() {
    let rows = "<row><c><v>1</v></c><c><v>2</v></c></row>".repeat(3);
    let merges = r#"<mergeCells><mergeCell ref="B2:B2"/><mergeCell ref="A3:B4"/></mergeCells>"#;
    let outcome = file("s.xlsx", xlsx("", &["a", "b"], &rows, merges), &no_schema()).unwrap();
    assert_eq!(outcome.releases(), json!([{"a": 1, "b": 2}, {"a": 1}]));
    assert_eq!(outcome.warnings.len(), 3);
}

#[test]
fn with_no_schema_a_number_and_its_text_are_different_ids() {
    let rows = r#"<row><c><v>1</v></c></row><row><c t="str"><v>1</v></c></row>
        <row r="1048576"><c><v>1.0</v></c><c r="XFD1048576"><v>5</v></c></row>"#;
    let outcome = file("s.xlsx", xlsx("", &["id"], rows, ""), &no_schema()).unwrap();
    assert_eq!(outcome.releases(), json!([{"id": 1}, {"id": "1"}]));
    outcome.assert_warned(&["sheet \"s\", row 1048576, column XFD"]);
}

#[test]
fn ods_cells_give_values_and_not_their_display() {
    let rows = r#"<t:table-row t:number-rows-repeated="2">
        <t:table-cell><o:annotation><x:p>A note</x:p></o:annotation>
            <x:p>R&amp;D<x:s x:c="2"/><x:span>&#233;</x:span><x:tab/>a<x:line-break/>b</x:p>
            <x:p>c</x:p></t:table-cell>
        <t:covered-table-cell/>
        <t:table-cell o:value-type="currency" o:value="2.50" t:number-columns-repeated="2"><x:p>2,50 €</x:p></t:table-cell>
        <t:table-cell o:value-type="boolean" o:boolean-value="true"><x:p>VRAI</x:p></t:table-cell>
        <t:table-cell o:value-type="date" o:date-value="2024-02-29"><x:p>29/02</x:p></t:table-cell>
        </t:table-row>
        <t:table-row t:number-rows-repeated="2000000000"><t:table-cell t:number-columns-repeated="16384"/></t:table-row>"#;
    let row = json!({"a": "R&D  é\ta\nb\nc", "c": 2.5, "d": 2.5, "e": true, "f": "2024-02-29T00:00:00+00:00"});
    let outcome = file("s.ods", ods(&["a", "b", "c", "d", "e", "f"], rows), &no_schema()).unwrap();
    assert_eq!(outcome.releases(), json!([row, row]));
}

#[test]
fn a_workbook_that_expands_past_the_limit_is_refused() {
    let repeated = r#"<t:table-row t:number-rows-repeated="1000000">
        <t:table-cell t:number-columns-repeated="16384"><x:p>x</x:p></t:table-cell></t:table-row>"#;
    assert!(refusal("s.ods", ods(&["a"], repeated)).contains("limits.max_ratio"));

    let limits = Limits { max_expanded: 10_000, ..Settings::default().limits };
    let body = Body::from(xlsx("", &["a"], &"<row/>".repeat(2000), ""));
    let unflattener = Unflattener::new(&no_schema(), Version::V1_1, limits).unwrap();
    let error = unflattener.unflatten(Source::Body { name: "s", body: &body }, &mut Vec::new(), &|_| {}).unwrap_err();
    assert!(error.to_string().contains("limits.max_expanded"), "{error}");
}

#[test]
fn a_zip_that_is_no_whole_workbook_is_refused() {
    assert!(refusal("s.zip", zipped(&[("a.csv", "id\n1")])).contains("ZIP archive, not a workbook"));
    assert!(refusal("s.odt", zipped(&[("content.xml", "<o:text/>")])).contains("not a spreadsheet"));
    assert!(refusal("s.ods", zipped(&[("content.xml", "<spreadsheet><table><table-row>")])).contains("damaged"));
}
