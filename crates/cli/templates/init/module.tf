# The module keeps a history of every change, in a log group.
module "rollcall" {
  source = "./rollcall/infra/terraform"

  # The folder from a release's rollcall-lambda-x86_64.tar.gz. `package_s3` takes it from a bucket instead.
  package_dir = "./lambda"

  config = {
    # Marks this install's entries. Two installs need different names.
    instance = "{{ instance }}"
    # Holds a change of this config that would take much away, until `rollcall approve`.
    safety = { maxCount = 5, maxPercent = 10 }
    # Tests that each entry's credential works.
    verify = { every = "1h" }

    # Where clusters come from.
    sources = {
{%- for part in draft.sources %}
{{ self::hcl(part) }}
{%- endfor %}
    }

    # Where they are registered. To give a target only some, add `selector = "env=prod"`.
    targets = {
{%- for part in draft.targets %}
{{ self::hcl(part) }}
{%- endfor %}
    }
  }
}
