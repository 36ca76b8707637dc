mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "123456789012" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::123456789012:role/mock" } }
  mock_resource "aws_sqs_queue" { defaults = { arn = "arn:aws:sqs:eu-west-1:123456789012:mock.fifo" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:123456789012:function:mock" } }
  mock_data "aws_lambda_invocation" { defaults = { result = "{\"error\":\"\"}" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:123456789012:rule/mock" } }
}

variables {
  config = { instance = "prod" }
}

run "from_a_folder" {
  assert {
    condition = alltrue([
      for name, function in merge(aws_lambda_function.function, { sweep = aws_lambda_function.check }) :
      function.filename == "${var.package_dir}/rollcall-${name}/bootstrap.zip" && function.s3_bucket == null
    ])
    error_message = "Each function must get its own local zip."
  }
}

run "from_a_bucket" {
  variables {
    package_dir = null
    package_s3  = { bucket = "releases", prefix = "rollcall/0.1.0/" }
  }

  override_data {
    target = data.aws_s3_object.package
    values = { etag = "first", version_id = "" }
  }

  assert {
    condition = alltrue([
      for name, function in aws_lambda_function.function :
      "${function.s3_bucket}/${function.s3_key}" == "releases/rollcall/0.1.0/rollcall-${name}/bootstrap.zip" &&
      function.filename == null && function.s3_object_version == null && function.source_code_hash == "first"
    ])
    error_message = "Each function must get its own zip from the bucket."
  }

  assert {
    condition     = aws_lambda_function.check.s3_key == "rollcall/0.1.0/rollcall-sweep/bootstrap.zip"
    error_message = "The config must be checked by the release that will run it."
  }
}

run "an_overwritten_zip_is_deployed" {
  variables {
    package_dir = null
    package_s3  = { bucket = "releases", prefix = "rollcall/0.1.0/" }
  }

  override_data {
    target = data.aws_s3_object.package
    values = { etag = "second", version_id = "v2" }
  }

  assert {
    condition = alltrue([
      for function in concat(values(aws_lambda_function.function), [aws_lambda_function.check]) :
      function.source_code_hash == "second" && function.s3_object_version == "v2"
    ])
    error_message = "Every function must follow its object."
  }
}

run "without_a_prefix" {
  variables {
    package_dir = null
    package_s3  = { bucket = "releases" }
  }

  assert {
    condition     = aws_lambda_function.function["webhook"].s3_key == "rollcall-webhook/bootstrap.zip"
    error_message = "A key must not start with a slash."
  }
}

run "neither_is_refused" {
  command = plan

  variables {
    package_dir = null
  }

  expect_failures = [var.package_dir]
}

run "both_are_refused" {
  command = plan

  variables {
    package_s3 = { bucket = "releases" }
  }

  expect_failures = [var.package_dir]
}

run "a_url_is_no_bucket" {
  command = plan

  variables {
    package_dir = null
    package_s3  = { bucket = "s3://releases" }
  }

  expect_failures = [var.package_s3]
}
