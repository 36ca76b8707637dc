//! Every public path that the second release adds to the libraries.

mod app {
    use rollcall_app::actor::operator;
    use rollcall_app::daemon::{Roles, run};
    use rollcall_app::{FormerKeys, Notifier};
}

mod aws {
    use rollcall_aws::{CloudWatchJournal, CloudWatchLogsConfig};
}

mod blueprint {
    use rollcall_blueprint::{Change, ClusterState, FieldChange, MadeObject, Outcome, Pass};
}

mod clients {
    use rollcall_clients::files::{children, diagnose, read, remove, visible, write};
    use rollcall_clients::kkp::{Cluster, ClusterStatus, Health, KkpSettings};
    use rollcall_clients::kubernetes::{Api, Precondition, review, watch_problem, watcher_config};
    use rollcall_clients::terraform_cloud::{
        API_PATH, Document, Included, Link, Output, OutputAttributes, Permissions, Project,
        ProjectAttributes, Relationship, RunActions, RunAttributes, RunRelationships, RunResource,
        Workspace, WorkspaceAttributes, WorkspaceRelationships,
    };
    use rollcall_clients::{
        AwsCall, AwsRefusal, AwsService, ConfirmedCluster, Identities, Identity, ServiceSettings,
        TlsSettings, probe, resolve_path, takes_service_account_tokens,
    };
}

mod core {
    use rollcall_core::document::{all_as, variant_schema, with_faults};
    use rollcall_core::facts::{
        ALL, CLOUD, CLUSTER_CLASS, REGION, VERSION, minor_version, named_in, region,
        region_of_location,
    };
    use rollcall_core::kubeconfig::{
        AZURE_ENVIRONMENT, AZURE_LOGIN, Cloud, ClusterReader, EKS_ARN, EksName, Reading,
        aws_partition, decode_base64_url, is_aws_account, workable,
    };
    use rollcall_core::labels::{CopiedFrom, Labels, add_value, describe, has_value, is_system};
    use rollcall_core::names::{escaped, escaped_lines, is_steering, near, shell_word};
    use rollcall_core::plan::{
        Answers, Basis, Brake, Check, ClusterDetails, ClusterFacts, ClusterPlan, Decision,
        Difference, EntryChange, Expiry, FailedRevocation, Ground, Grounds, Hub, Login, Loss,
        ObservedTarget, Offered, OriginPlan, OriginReading, Part, PlanStep, Presence, Preview,
        Progress, Question, RecordSearch, Removal, Review, Rules, Safety, SourceRank, Standalone,
        StandalonePlan, SweptCluster, Tally, TargetPlan, TargetResult, TargetStep, TokenRequest,
        Wait, WritePreview, after_second_look, assume_standby_lasts, can_be_copied, decide,
        forecast_conflicts, forecast_standbys, holds_recorded_access, needs_second_look,
    };
    use rollcall_core::{
        AKS_SERVER_ID, Cause, CheckState, Deferral, EntryCheck, JournalLine, Liveness, Owner,
        Ownership, Permission, PlatformVerdict, SourceState, StableId, TargetId, TokenForm,
        is_same_server,
    };
}

mod engine {
    use rollcall_engine::adapters::aks::{AksConfig, locator, validate_subscriptions};
    use rollcall_engine::adapters::argocd::{ApiConfig, SecretsConfig};
    use rollcall_engine::adapters::blueprint::{
        Addon, AddonSource, Cluster, Declaration, DesiredNamespace, DesiredObject, Git, Health,
        Helm, Home, Installation, Member, Metadata, Naming, ObjectKind, ObjectRef,
        POD_SECURITY_LABEL, PROJECT_ANNOTATION, Policies, Project, ProvisionedCluster, Quota,
        Renderer, Rendering, Request,
    };
    use rollcall_engine::adapters::capi::Capi;
    use rollcall_engine::adapters::cluster_import::{ClusterImports, cluster_import_definition};
    use rollcall_engine::adapters::cluster_profile::ClusterProfileConfig;
    use rollcall_engine::adapters::directory::DirectoryConfig;
    use rollcall_engine::adapters::eks::{EksSourceConfig, TrailCall};
    use rollcall_engine::adapters::files::FilesConfig;
    use rollcall_engine::adapters::fleet::FleetConfig;
    use rollcall_engine::adapters::flux::FluxConfig;
    use rollcall_engine::adapters::gke::{GkeConfig, locator as _, validate_projects};
    use rollcall_engine::adapters::http::HttpConfig;
    use rollcall_engine::adapters::karpor::KarporConfig;
    use rollcall_engine::adapters::kkp::source::ProjectConfig;
    use rollcall_engine::adapters::kubevela::KubeVelaConfig;
    use rollcall_engine::adapters::pinniped::{LOGIN, PinnipedConfig};
    use rollcall_engine::adapters::rancher::source::ProvisioningClusters;
    use rollcall_engine::adapters::rancher::{PROVISIONING, RancherConfig};
    use rollcall_engine::adapters::secrets::SecretsConfig as _;
    use rollcall_engine::adapters::terraform_cloud::{
        Notification, TerraformCloudConfig, is_signed,
    };
    use rollcall_engine::adapters::{
        Dependents, Effect, Found, Inspector, KubernetesConfig, Locator, Platform, Site,
        SourcePolicy, SourceSettings, TargetSettings, Webhook,
    };
    use rollcall_engine::history::{
        DirectoryJournal, DirectoryJournalConfig, Journal, KubernetesJournal,
        KubernetesJournalConfig, Reading,
    };
    use rollcall_engine::store::{Change, Holdings, Tag, get_each};
    use rollcall_engine::{
        Admission, AdmissionRequest, ClusterReport, ConfigChange, EXPIRES_SOON, FilteredCluster,
        FirstListing, ListedOrigin, ListedState, LosingCluster, Observations, PassedOver,
        Registrations, ShownCheck, SourceListing, SourceRank, Survey, SurveyedEntry, Sweep,
        Verification, VerifiedCluster, VerifiedEntry, VerifyConfig, bounded, forward_beside_sweep,
    };
}
