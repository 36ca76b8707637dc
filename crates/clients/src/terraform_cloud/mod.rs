//! The API of HCP Terraform and Terraform Enterprise.
//!
//! Pages that this module's comments name are in the repository hashicorp/terraform-docs-common,
//! below `website/docs/cloud-docs`.

mod document;
mod pace;
mod run;
mod wire;

use std::time::Duration;

use http::{Method, StatusCode};
use rollcall_core::{Reason, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::sleep;

#[allow(deprecated)]
pub use crate::compat::terraform_cloud::{Run, included};
pub use document::{Document, Included};
use document::{ErrorReply, Page};
use pace::Pace;
pub use run::{RunActions, RunAttributes, RunRelationships, RunResource};
pub use wire::{
    Link, Output, OutputAttributes, Permissions, Project, ProjectAttributes, Relationship,
    Workspace, WorkspaceAttributes, WorkspaceRelationships,
};

use crate::retry::Backoff;
use crate::{Context, Reply, Request, Service, ServiceConfig, TlsSettings, escape};

/// The address of HCP Terraform.
pub const DEFAULT_URL: &str = "https://app.terraform.io";
/// Where the API is below the service's address.
pub const API_PATH: &str = "/api/v2";
const MEDIA_TYPE: &str = "application/vnd.api+json";
/// A throttled call is repeated in place. Starting the whole read again would spend the rate limit
/// on calls that have already succeeded.
const THROTTLED_ATTEMPTS: u32 = 8;
/// A longer wait is left to the caller, which can put the work back in its queue.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// How long all calls hold back after a 429 that names no wait.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// The most that the API allows (`api-docs/index.mdx`).
const PAGE_SIZE: u32 = 100;

/// A client for one token at one host. It shares its pace with every other such client in the
/// process.
pub struct TerraformCloud {
    service: Service,
}

/// Where a call joins the line of those that wait for the rate limit.
#[derive(Clone, Copy)]
enum Place {
    Back,
    /// For the later pages of a listing. At the back, each would wait for all other calls again, and a
    /// long listing would never end in time.
    Front,
}

impl TerraformCloud {
    /// Makes no call.
    pub fn new(config: &ServiceConfig, context: &Context) -> Self {
        Self {
            service: Service::new(&config.without_suffix(API_PATH), context),
        }
    }

    /// The same client, which checks the server's certificate as `tls` says.
    pub fn with_tls(self, tls: &TlsSettings) -> Self {
        Self {
            service: self.service.with_tls(tls),
        }
    }

    /// Sends a call once the rate limit allows it, and repeats it while it is throttled briefly.
    /// `path` is below `/api/v2`.
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.send_from(Place::Back, method, path, body).await
    }

    async fn send_from(
        &self,
        place: Place,
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply> {
        let is_run_listing = method == Method::GET && names_runs(path);
        let mut request = Request::new(method, format!("{API_PATH}{path}"));
        if let Some(body) = body {
            request = request.json(body);
        }
        let request = request.header("content-type", MEDIA_TYPE);

        let mut backoff = Backoff::brief();
        let mut attempt = 1;
        loop {
            let reply = self
                .send_once(request.clone(), place, is_run_listing)
                .await?;
            if reply.status != StatusCode::TOO_MANY_REQUESTS {
                return Ok(reply);
            }
            let throttled = reply.problem();
            if attempt == THROTTLED_ATTEMPTS || throttled.retry_after > Some(LONGEST_WAIT) {
                return Ok(reply);
            }
            sleep(backoff.after(&throttled)).await;
            attempt += 1;
        }
    }

    /// Waits for the call's turn, and tells the pace how it ended.
    async fn send_once(
        &self,
        request: Request,
        place: Place,
        is_run_listing: bool,
    ) -> Result<Reply> {
        let pace = Pace::of(self.service.account().await?);
        let listing_turn = if is_run_listing {
            Some(pace.run_listings.wait().await)
        } else {
            None
        };
        let turn = match place {
            Place::Back => pace.calls.wait().await,
            Place::Front => pace.calls.wait_ahead().await,
        };
        let reply = self.service.send(request).await;
        pace.calls.finish(turn);
        if let Some(turn) = listing_turn {
            pace.run_listings.finish(turn);
        }
        let reply = reply?;

        // A reply to a listing of runs may speak of either limit, so the calls' pace does not go by it.
        let (rate_limit, stated_limit) = if is_run_listing {
            (&pace.run_listings, None)
        } else {
            (&pace.calls, stated_limit(&reply))
        };
        if reply.status == StatusCode::TOO_MANY_REQUESTS {
            let wait = reply.problem().retry_after.unwrap_or(DEFAULT_WAIT);
            rate_limit.hold_back(wait.min(LONGEST_WAIT));
        } else {
            rate_limit.speed_up(stated_limit);
        }
        Ok(reply)
    }

    /// Reads one document, whose `data` is a `T`.
    ///
    /// `None` stands for the API's own 404, which it also gives for what the token may not see
    /// (`api-docs/index.mdx`). A 404 from anything in front of the API is an error.
    pub async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<Document<T>>> {
        body_if_found(&self.send(Method::GET, path, None).await?)
    }

    /// Hands over every page of a complete listing. Returns whether the collection was found.
    pub async fn read_pages<T: DeserializeOwned>(
        &self,
        path: &str,
        mut each: impl FnMut(Document<Vec<T>>),
    ) -> Result<bool> {
        let read_page = |reply: &Reply| {
            let page: Option<Page<T>> = body_if_found(reply)?;
            let Some(page) = page else {
                return Ok(PageRead::NotFound);
            };
            let next = page.next_number();
            each(page.into_document());
            Ok(PageRead::Found { next })
        };
        self.follow_pages(path, read_page).await
    }

    /// Every item of a listing. `None` is as for [`Self::read`].
    pub async fn read_list<T: DeserializeOwned>(&self, path: &str) -> Result<Option<Vec<T>>> {
        let mut items = Vec::new();
        let found = self
            .read_pages(path, |page| items.extend(page.data))
            .await?;
        Ok(found.then_some(items))
    }

    /// The outputs of a workspace's current state, in which sensitive values are null. `None` where
    /// there is no state, or the token may not see it.
    pub async fn current_outputs(&self, workspace: &str) -> Result<Option<Vec<Output>>> {
        self.current_outputs_as(workspace).await
    }

    /// The real value of one of those outputs. It costs a call if the listing withheld the value.
    pub async fn output_value(&self, output: &Output) -> Result<Value> {
        if !output.is_withheld() {
            return Ok(output.attributes.value.clone());
        }
        let revealed: Output = self.output_by_id(&output.id).await?;
        Ok(revealed.attributes.value)
    }

    /// The run that `relationship` points at. It costs a call unless `document` includes the run.
    pub async fn related_run<T: Sync>(
        &self,
        document: &Document<T>,
        relationship: &Relationship,
    ) -> Result<Option<RunResource>> {
        let Some(id) = relationship.id() else {
            return Ok(None);
        };
        if let Some(run) = document.included.run(id) {
            return Ok(Some(run.clone()));
        }
        match self.read(&format!("/runs/{}", escape(id))).await? {
            Some(fetched) => Ok(Some(fetched.data)),
            None => Err(Reason::Forbidden.because("the token may not read the run")),
        }
    }

    pub(crate) async fn current_outputs_as<T: DeserializeOwned>(
        &self,
        workspace: &str,
    ) -> Result<Option<Vec<T>>> {
        let mut outputs = Vec::new();
        let read_page = |reply: &Reply| {
            // Outputs are extracted from a new state in the background, and answer 503 until then:
            // https://developer.hashicorp.com/terraform/cloud-docs/api-docs/state-version-outputs
            if reply.status == StatusCode::SERVICE_UNAVAILABLE {
                let why = "the state's outputs are not processed yet";
                return Err(Reason::OutputsPending.because(why));
            }
            let page: Option<Page<T>> = body_if_found(reply)?;
            let Some(page) = page else {
                return Ok(PageRead::NotFound);
            };
            let next = page.next_number();
            outputs.extend(page.into_document().data);
            Ok(PageRead::Found { next })
        };
        let workspace = escape(workspace);
        let path = format!("/workspaces/{workspace}/current-state-version-outputs");
        let found = self.follow_pages(&path, read_page).await?;
        Ok(found.then_some(outputs))
    }

    /// Only this call shows a sensitive value (`api-docs/state-version-outputs.mdx`).
    pub(crate) async fn output_by_id<T: DeserializeOwned>(&self, id: &str) -> Result<T> {
        let path = format!("/state-version-outputs/{}", escape(id));
        match self.read(&path).await? {
            Some(document) => Ok(document.data),
            None => Err(Reason::OutputsPending.because("an output was replaced while it was read")),
        }
    }

    /// Asks for one page after another, and has `read_page` judge each reply. Returns whether the
    /// collection was found.
    pub(crate) async fn follow_pages(
        &self,
        path: &str,
        mut read_page: impl FnMut(&Reply) -> Result<PageRead>,
    ) -> Result<bool> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut number = 1;
        loop {
            let query = format!("page%5Bsize%5D={PAGE_SIZE}&page%5Bnumber%5D={number}");
            let page_path = format!("{path}{separator}{query}");
            let place = if number == 1 {
                Place::Back
            } else {
                Place::Front
            };
            let reply = self.send_from(place, Method::GET, &page_path, None).await?;
            match read_page(&reply)? {
                PageRead::NotFound if number == 1 => return Ok(false),
                PageRead::NotFound => {
                    let why = format!("page {number} of a listing holds no list");
                    return Err(Reason::BadReply.because(why));
                }
                PageRead::Found { next: None } => return Ok(true),
                PageRead::Found { next: Some(next) } if next > number => number = next,
                PageRead::Found { .. } => {
                    let why = "a listing's pages go round in a circle";
                    return Err(Reason::BadReply.because(why));
                }
            }
        }
    }
}

/// Whether the path is that of a workspace's or an organization's runs.
fn names_runs(path: &str) -> bool {
    let without_query = path.split_once('?').map_or(path, |(path, _)| path);
    let segments: Vec<&str> = without_query.split('/').collect();
    matches!(segments[..], ["", _, _, "runs"])
}

/// How many calls a second the service says that it allows. hashicorp/go-tfe goes by this too.
fn stated_limit(reply: &Reply) -> Option<u32> {
    let text = reply.headers.get("x-ratelimit-limit")?.to_str().ok()?;
    text.trim().parse().ok().filter(|limit| *limit > 0)
}

/// What came of asking for one page.
pub(crate) enum PageRead {
    NotFound,
    Found { next: Option<u64> },
}

/// The body of a success, or `None` for the API's own 404.
pub(crate) fn body_if_found<T: DeserializeOwned>(reply: &Reply) -> Result<Option<T>> {
    if reply.status == StatusCode::NOT_FOUND
        && serde_json::from_slice::<ErrorReply>(&reply.body).is_ok()
    {
        return Ok(None);
    }
    reply.json().map(Some)
}
