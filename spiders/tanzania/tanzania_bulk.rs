//! Daily packages, listed by a search whose filters depend on whether there are dates.

use std::num::NonZeroU64;

use serde_json::json;

use crate::model::{Granularity, Kind};
use crate::spiders::blocks::{Found, Page, PageSize, Paging};
use crate::spiders::prelude::*;

builtin!(
    "tanzania_bulk_releases",
    Tanzania,
    r#"
country = "Tanzania"
publisher = "Public Procurement Regulatory Authority (PPRA)"
documentation = ["https://data.nest.go.tz/ocds"]
frequency = "daily"
dates = { by = "day", first = 2022-01-01, range = "optional" }
"#
);

builtin!(
    "tanzania_bulk_records",
    Tanzania,
    r#"
country = "Tanzania"
publisher = "Public Procurement Regulatory Authority (PPRA)"
documentation = ["https://data.nest.go.tz/ocds"]
frequency = "daily"
prefer = "tanzania_bulk_releases"
skip_pluck = "Already covered by another spider for this publisher"
dates = { by = "day", first = 2022-01-01, range = "optional" }
format.kind = "record_package"
"#
);

const ROOT: &str = "https://nest.go.tz/gateway/nest-data-portal-api";
/// The largest that is allowed.
const PAGE_SIZE: NonZeroU64 = NonZeroU64::new(200).unwrap();

struct Tanzania(Description);

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    file_name: String,
}

impl Tanzania {
    fn search(&self, request: Request, page: Page, plan: &Plan) -> Task<Page> {
        let kind = if self.0.format.kind == Kind::RecordPackage { "record" } else { "release" };
        let mut filters = vec![
            json!({"fieldName": "periodType", "operation": "EQ", "value1": "daily"}),
            json!({"fieldName": "dataType", "operation": "EQ", "value1": kind}),
        ];
        if let Some(range) = plan.range {
            let [from, until] = [range.from, range.until].map(|time| Granularity::Datetime.format(time));
            let between = |field| json!({"fieldName": field, "operation": "BTN", "value1": from, "value2": until});
            filters.extend(["startDate", "endDate"].map(between));
        }
        let order = json!([{"fieldName": "endDate", "isSortable": true, "orderDirection": "DESC"}]);
        let body = json!({"page": page.index + 1, "pageSize": PAGE_SIZE, "fields": order, "mustHaveFilters": filters});
        request.json(&body).then(page)
    }
}

impl Spider for Tanzania {
    type Step = Page;

    fn description(&self) -> &Description {
        &self.0
    }

    fn start<'a>(&'a self, plan: &'a Plan) -> Result<Tasks<'a, Page>, PlanError> {
        only(self.search(Request::post(format!("{ROOT}/packages?withMetaData=true").parse()?), Page::default(), plan))
    }

    fn parse(&self, page: Page, response: &Response, out: &mut Output<'_, Page>) -> Result<(), ParseError> {
        let folder = format!("{ROOT}/api/packages/download").parse()?;
        // A pluck must get the newest file, not whichever arrives first.
        let mut wanted = if out.plan().sample == Some(1) { 0..1 } else { 0..u64::MAX };
        let listed = json::entries(response, "/data/*", |Package { file_name }| {
            if wanted.next().is_some() {
                out.download(Request::get(with_segment(&folder, &file_name)?));
            }
            Ok(())
        })?;
        let at = json::Pointer::new("/recordsFilteredCount").into();
        let paging = Paging::Total { at, size: PageSize::Fixed(PAGE_SIZE), first: 1, max: None };
        paging.follow((page, Some(&Found::of(listed))), response, out, |page, _, out| {
            out.task(self.search(Request::post(response.request.url.clone()), page, out.plan()));
            Ok(())
        })?;
        Ok(())
    }
}
