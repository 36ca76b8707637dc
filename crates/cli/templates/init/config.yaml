{% if !is_for_chart -%}
# yaml-language-server: $schema={{ SCHEMA_FILE }}
version: 1
{% endif -%}
# Marks this install's entries. Two installs need different names.
instance: "{{ instance }}"
# Holds a change of this config that would take much away, until `rollcall approve`.
safety: {maxCount: 5, maxPercent: 10}
# Tests that each entry's credential works.
verify: {every: 1h}
{% if !is_for_chart -%}
# Keeps every change for `rollcall history`. It is in .rollcall, as are the stored kubeconfigs.
history: {type: directory}
{% endif %}
# Where clusters come from.
sources:
{%- for part in draft.sources %}
{{ self::yaml(part) }}
{%- endfor %}

# Where they are registered. To give a target only some, add `selector: env=prod`.
targets:
{%- for part in draft.targets %}
{{ self::yaml(part) }}
{%- endfor %}
