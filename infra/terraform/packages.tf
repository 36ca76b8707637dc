# Where each function's code comes from. A local folder and a prefix in S3 have the same layout.

locals {
  package_paths  = { for name in keys(local.timeouts) : name => "rollcall-${name}/bootstrap.zip" }
  package_prefix = var.package_s3 == null ? "" : trim(var.package_s3.prefix, "/")

  packages = {
    for name, path in local.package_paths : name => var.package_s3 == null ? {
      filename = "${var.package_dir}/${path}"
      hash     = filebase64sha256("${var.package_dir}/${path}")
      bucket   = null
      key      = null
      version  = null
      } : {
      filename = null
      # Lambda never sees this value. Any change in it makes Terraform deploy the zip again.
      hash   = data.aws_s3_object.package[name].etag
      bucket = data.aws_s3_object.package[name].bucket
      key    = data.aws_s3_object.package[name].key
      # With versioning, an apply deploys the zip that its plan saw. Without it, S3 gives one of these two.
      version = contains(["", "null"], data.aws_s3_object.package[name].version_id) ? null : data.aws_s3_object.package[name].version_id
    }
  }
}

# Each plan looks at the zips, so it fails for a missing one and notices one that was overwritten.
data "aws_s3_object" "package" {
  for_each = var.package_s3 == null ? {} : local.package_paths

  bucket = var.package_s3.bucket
  key    = trimprefix("${local.package_prefix}/${each.value}", "/")
}
