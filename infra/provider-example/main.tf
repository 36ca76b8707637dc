# Creates a KKP cluster with its nodes and an addon, and registers it in Karpor and Argo CD, in one apply.

terraform {
  required_providers {
    rollcall = { source = "rollcall.local/rollcall/rollcall" }
  }
}

variable "kkp" {
  type      = object({ url = string, token = string, ca = optional(string) })
  sensitive = true
}

variable "karpor" {
  type      = object({ url = string, token = string, ca = optional(string) })
  sensitive = true
}

variable "argocd_kubeconfig" {
  description = "For the cluster that Argo CD runs in."
  type        = string
  sensitive   = true
}

variable "argocd_namespace" {
  type    = string
  default = "argocd"
}

variable "project_id" {
  type = string
}

variable "allow_loopback" {
  description = "For a KKP on this machine."
  type        = bool
  default     = false
}

provider "rollcall" {
  kkp_url   = var.kkp.url
  kkp_token = var.kkp.token
  kkp_ca    = var.kkp.ca

  targets = {
    karpor = merge(var.karpor, { type = "karpor" })
    argocd = { type = "argocd", kubeconfig = var.argocd_kubeconfig, namespace = var.argocd_namespace }
  }
}

resource "rollcall_kkp_cluster" "edge" {
  project_id         = var.project_id
  name               = "edge"
  datacenter         = "hetzner-fsn1"
  cloud              = "hetzner"
  credential_preset  = "hetzner"
  kubernetes_version = "1.34.3"
}

resource "rollcall_kkp_machine_deployment" "nodes" {
  project_id = var.project_id
  cluster_id = rollcall_kkp_cluster.edge.id
  name       = "edge-nodes"
  replicas   = 3
  template   = jsonencode({ cloud = { hetzner = { type = "cx32" } }, operatingSystem = { ubuntu = {} } })
}

resource "rollcall_kkp_addon" "node_exporter" {
  project_id = var.project_id
  cluster_id = rollcall_kkp_cluster.edge.id
  name       = "node-exporter"
}

resource "rollcall_registration" "edge" {
  for_each = toset(["karpor", "argocd"])

  target         = each.key
  name           = rollcall_kkp_cluster.edge.name
  labels         = { env = "prod" }
  kubeconfig     = rollcall_kkp_cluster.edge.kubeconfig
  allow_loopback = var.allow_loopback
}
