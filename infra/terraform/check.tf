# Only rollcall can tell whether a config is valid. So a function that has no config and no permission
# reads it first. A mistake then fails the plan, or the apply if the check has to wait for that.

resource "aws_iam_role" "check" {
  name               = "${var.name}-check"
  assume_role_policy = local.lambda_trust
  tags               = var.tags
}

resource "aws_lambda_function" "check" {
  function_name     = "${var.name}-check"
  role              = aws_iam_role.check.arn
  runtime           = "provided.al2023"
  handler           = "bootstrap"
  architectures     = [var.architecture]
  filename          = local.packages.sweep.filename
  s3_bucket         = local.packages.sweep.bucket
  s3_key            = local.packages.sweep.key
  s3_object_version = local.packages.sweep.version
  source_code_hash  = local.packages.sweep.hash
  timeout           = 30
  tags              = var.tags
}

data "aws_lambda_invocation" "check" {
  function_name = aws_lambda_function.check.function_name
  input         = jsonencode({ checkConfig = local.config })

  lifecycle {
    postcondition {
      condition     = jsondecode(self.result).error == ""
      error_message = "rollcall refuses the ${jsondecode(self.result).error}"
    }
  }
}
