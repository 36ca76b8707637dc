---
apiVersion: 'apiextensions.k8s.io/v1'
kind: 'CustomResourceDefinition'
metadata:
  name: 'clusterimports.rollcall.dev'
spec:
  group: 'rollcall.dev'
  names:
    kind: 'ClusterImport'
    plural: 'clusterimports'
    singular: 'clusterimport'
  scope: 'Namespaced'
  versions:
  - additionalPrinterColumns:
    - jsonPath: ".status.conditions[?(@.type=='Ready')].status"
      name: 'Ready'
      type: 'string'
    - jsonPath: ".status.conditions[?(@.type=='Ready')].reason"
      name: 'Reason'
      type: 'string'
    - jsonPath: '.spec.kubeconfigSecretRef.name'
      name: 'Secret'
      type: 'string'
    name: 'v1alpha1'
    schema:
      openAPIV3Schema:
        description: 'An existing cluster to register, by a kubeconfig in a Secret.'
        properties:
          spec:
            properties:
              kubeconfigSecretRef:
                description: 'A Secret in the same namespace.'
                properties:
                  key:
                    description: 'Default: the first of `value`, `kubeconfig` and `config`.'
                    nullable: true
                    pattern: '^[-._a-zA-Z0-9]+$'
                    type: 'string'
                  name:
                    maxLength: 253
                    pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$'
                    type: 'string'
                required:
                - 'name'
                type: 'object'
              labels:
                additionalProperties:
                  type: 'string'
                description: "Added to the object's own labels."
                nullable: true
                type: 'object'
              server:
                description: "Replaces the kubeconfig's server."
                nullable: true
                pattern: "^https://[^\\s@]+$"
                type: 'string'
            required:
            - 'kubeconfigSecretRef'
            type: 'object'
          status:
            nullable: true
            properties:
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: 'date-time'
                      type: 'string'
                    message:
                      type: 'string'
                    observedGeneration:
                      format: 'int64'
                      type: 'integer'
                    reason:
                      type: 'string'
                    status:
                      type: 'string'
                    type:
                      type: 'string'
                  type: 'object'
                type: 'array'
              targets:
                items:
                  properties:
                    message:
                      type: 'string'
                    name:
                      type: 'string'
                    outcome:
                      description: '`registered`, `absent`, or a reason code.'
                      type: 'string'
                  required:
                  - 'message'
                  - 'name'
                  - 'outcome'
                  type: 'object'
                type: 'array'
            required:
            - 'conditions'
            - 'targets'
            type: 'object'
        required:
        - 'spec'
        title: 'ClusterImport'
        type: 'object'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: 'apiextensions.k8s.io/v1'
kind: 'CustomResourceDefinition'
metadata:
  name: 'blueprints.rollcall.dev'
spec:
  group: 'rollcall.dev'
  names:
    kind: 'Blueprint'
    plural: 'blueprints'
    singular: 'blueprint'
  scope: 'Cluster'
  versions:
  - additionalPrinterColumns:
    - jsonPath: '.spec.clusterSelector'
      name: 'Selector'
      type: 'string'
    - jsonPath: '.status.clusters'
      name: 'Clusters'
      type: 'integer'
    - jsonPath: ".status.conditions[?(@.type=='Ready')].status"
      name: 'Ready'
      type: 'string'
    - jsonPath: ".status.conditions[?(@.type=='Ready')].reason"
      name: 'Reason'
      type: 'string'
    name: 'v1alpha1'
    schema:
      openAPIV3Schema:
        description: 'Projects, members and add-ons for every cluster that it selects.'
        properties:
          spec:
            properties:
              addons:
                items:
                  properties:
                    dependsOn:
                      description: 'Other add-ons, which must be healthy in a cluster before this one is installed or changed there.'
                      items:
                        type: 'string'
                      maxItems: 100
                      nullable: true
                      type: 'array'
                    git:
                      nullable: true
                      properties:
                        branch:
                          type: 'string'
                        path:
                          description: 'It may hold `$(cluster.name)` and `$(cluster.labels.KEY)`.'
                          type: 'string'
                        repository:
                          type: 'string'
                      required:
                      - 'branch'
                      - 'path'
                      - 'repository'
                      type: 'object'
                    helm:
                      nullable: true
                      properties:
                        chart:
                          type: 'string'
                        repository:
                          type: 'string'
                        version:
                          type: 'string'
                      required:
                      - 'chart'
                      - 'repository'
                      - 'version'
                      type: 'object'
                    metadata:
                      description: "For the platform's objects that install it."
                      nullable: true
                      properties:
                        annotations:
                          additionalProperties:
                            type: 'string'
                          nullable: true
                          type: 'object'
                        labels:
                          additionalProperties:
                            type: 'string'
                          nullable: true
                          type: 'object'
                      type: 'object'
                    name:
                      maxLength: 53
                      pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                      type: 'string'
                    namespace:
                      description: 'Default: its name; but for a Git path in Flux or Fleet, what the manifests say.'
                      nullable: true
                      pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                      type: 'string'
                    values:
                      description: 'Text may hold `$(cluster.name)` and `$(cluster.labels.KEY)`.'
                      type: 'object'
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - 'name'
                  type: 'object'
                  x-kubernetes-validations:
                  - message: 'give either helm or git'
                    rule: 'has(self.helm) != has(self.git)'
                maxItems: 100
                nullable: true
                type: 'array'
                x-kubernetes-list-map-keys:
                - 'name'
                x-kubernetes-list-type: 'map'
              clusterSelector:
                description: 'As `kubectl -l` takes it. The empty one matches every cluster.'
                type: 'string'
              commonMetadata:
                description: 'For every object that is made in a platform.'
                nullable: true
                properties:
                  annotations:
                    additionalProperties:
                      type: 'string'
                    nullable: true
                    type: 'object'
                  labels:
                    additionalProperties:
                      type: 'string'
                    nullable: true
                    type: 'object'
                type: 'object'
              engine:
                description: "The type of target that installs the add-ons. `fleet` is also Rancher's own Fleet."
                nullable: true
                pattern: '^(argocd|fleet|flux|kubevela)$'
                type: 'string'
              identityProvider:
                description: "Rancher's name for the provider that knows the members, such as `genericoidc`."
                nullable: true
                pattern: '^[a-z]+$'
                type: 'string'
              members:
                description: 'Of the whole cluster.'
                items:
                  properties:
                    group:
                      nullable: true
                      pattern: "^[^\"\\r\\n]+$"
                      type: 'string'
                    role:
                      description: '`owner`, `member`, `read-only`, or a Rancher role template.'
                      pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                      type: 'string'
                    user:
                      nullable: true
                      pattern: "^[^\"\\r\\n]+$"
                      type: 'string'
                  required:
                  - 'role'
                  type: 'object'
                  x-kubernetes-validations:
                  - message: 'give either user or group'
                    rule: 'has(self.user) != has(self.group)'
                maxItems: 200
                nullable: true
                type: 'array'
              platforms:
                description: 'Only these targets and `rancher` sources. Default: all.'
                items:
                  type: 'string'
                nullable: true
                type: 'array'
              policies:
                description: 'Roles in Rancher, and manifests for each cluster.'
                nullable: true
                properties:
                  globalRoleBindings:
                    description: 'Made once in each Rancher. Here `role` is a global role, such as `user-base`.'
                    items:
                      properties:
                        group:
                          nullable: true
                          pattern: "^[^\"\\r\\n]+$"
                          type: 'string'
                        role:
                          description: '`owner`, `member`, `read-only`, or a Rancher role template.'
                          pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                          type: 'string'
                        user:
                          nullable: true
                          pattern: "^[^\"\\r\\n]+$"
                          type: 'string'
                      required:
                      - 'role'
                      type: 'object'
                      x-kubernetes-validations:
                      - message: 'give either user or group'
                        rule: 'has(self.user) != has(self.group)'
                    maxItems: 200
                    nullable: true
                    type: 'array'
                  manifests:
                    description: 'A folder in Git, which the `engine` installs in each cluster as one more add-on.'
                    nullable: true
                    properties:
                      branch:
                        type: 'string'
                      name:
                        description: "The add-on's name. Default: `policy-manifests`."
                        maxLength: 53
                        nullable: true
                        pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                        type: 'string'
                      namespace:
                        description: "As an add-on's."
                        nullable: true
                        pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                        type: 'string'
                      path:
                        description: 'It may hold `$(cluster.name)` and `$(cluster.labels.KEY)`.'
                        type: 'string'
                      repository:
                        type: 'string'
                    required:
                    - 'branch'
                    - 'path'
                    - 'repository'
                    type: 'object'
                  roleTemplates:
                    description: "Made once in each Rancher. A member's `role` can name one."
                    items:
                      properties:
                        context:
                          pattern: '^(cluster|project)$'
                          type: 'string'
                        displayName:
                          description: 'Default: its name.'
                          nullable: true
                          type: 'string'
                        inherits:
                          description: 'Other role templates, whose rules it has too.'
                          items:
                            type: 'string'
                          nullable: true
                          type: 'array'
                        name:
                          pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                          type: 'string'
                        rules:
                          items:
                            properties:
                              apiGroups:
                                items:
                                  type: 'string'
                                nullable: true
                                type: 'array'
                              nonResourceURLs:
                                items:
                                  type: 'string'
                                nullable: true
                                type: 'array'
                              resourceNames:
                                items:
                                  type: 'string'
                                nullable: true
                                type: 'array'
                              resources:
                                items:
                                  type: 'string'
                                nullable: true
                                type: 'array'
                              verbs:
                                items:
                                  type: 'string'
                                minItems: 1
                                type: 'array'
                            required:
                            - 'verbs'
                            type: 'object'
                          nullable: true
                          type: 'array'
                      required:
                      - 'context'
                      - 'name'
                      type: 'object'
                    maxItems: 100
                    nullable: true
                    type: 'array'
                    x-kubernetes-list-map-keys:
                    - 'name'
                    x-kubernetes-list-type: 'map'
                type: 'object'
              projects:
                items:
                  properties:
                    members:
                      items:
                        properties:
                          group:
                            nullable: true
                            pattern: "^[^\"\\r\\n]+$"
                            type: 'string'
                          role:
                            description: '`owner`, `member`, `read-only`, or a Rancher role template.'
                            pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                            type: 'string'
                          user:
                            nullable: true
                            pattern: "^[^\"\\r\\n]+$"
                            type: 'string'
                        required:
                        - 'role'
                        type: 'object'
                        x-kubernetes-validations:
                        - message: 'give either user or group'
                          rule: 'has(self.user) != has(self.group)'
                      maxItems: 200
                      nullable: true
                      type: 'array'
                    name:
                      pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                      type: 'string'
                    namespaces:
                      items:
                        pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$'
                        type: 'string'
                      nullable: true
                      type: 'array'
                    podSecurity:
                      nullable: true
                      pattern: '^(privileged|baseline|restricted)$'
                      type: 'string'
                    quota:
                      description: "By Rancher's keys, such as `limitsCpu`. Both parts have the same ones."
                      nullable: true
                      properties:
                        perNamespace:
                          additionalProperties:
                            type: 'string'
                          type: 'object'
                        total:
                          additionalProperties:
                            type: 'string'
                          type: 'object'
                      required:
                      - 'perNamespace'
                      - 'total'
                      type: 'object'
                    repositories:
                      description: 'What Argo CD may deploy from.'
                      items:
                        type: 'string'
                      nullable: true
                      type: 'array'
                  required:
                  - 'name'
                  type: 'object'
                maxItems: 100
                nullable: true
                type: 'array'
                x-kubernetes-list-map-keys:
                - 'name'
                x-kubernetes-list-type: 'map'
              prune:
                description: 'Delete what is no longer wanted.'
                nullable: true
                type: 'boolean'
              rollout:
                description: 'Takes a change of the add-ons through the clusters in turn. Default: all at once.'
                nullable: true
                properties:
                  maxUnavailable:
                    description: 'How many clusters of a wave may be changing or unhealthy at once: a number, or a share such as `25%`. Default: 1.'
                    nullable: true
                    x-kubernetes-int-or-string: true
                  waves:
                    description: 'A cluster is in the first wave that selects it. Those that none selects come last.'
                    items:
                      properties:
                        selector:
                          description: 'As `kubectl -l` takes it.'
                          type: 'string'
                      required:
                      - 'selector'
                      type: 'object'
                    maxItems: 20
                    nullable: true
                    type: 'array'
                type: 'object'
            required:
            - 'clusterSelector'
            type: 'object'
            x-kubernetes-validations:
            - message: 'addons need an engine'
              rule: '!has(self.addons) || has(self.engine)'
            - message: 'policies.manifests need an engine'
              rule: '!has(self.policies) || !has(self.policies.manifests) || has(self.engine)'
          status:
            nullable: true
            properties:
              clusterStates:
                description: 'How each cluster is doing in each platform.'
                items:
                  properties:
                    message:
                      nullable: true
                      type: 'string'
                    name:
                      type: 'string'
                    platform:
                      description: '`target/ID` or `source/ID`.'
                      type: 'string'
                    state:
                      enum:
                      - 'Healthy'
                      - 'Waiting'
                      - 'Progressing'
                      - 'Stopped'
                      - 'Unhealthy'
                      - 'Failed'
                      type: 'string'
                  required:
                  - 'name'
                  - 'platform'
                  - 'state'
                  type: 'object'
                nullable: true
                type: 'array'
              clusters:
                description: 'How many match.'
                format: 'int64'
                nullable: true
                type: 'integer'
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: 'date-time'
                      type: 'string'
                    message:
                      type: 'string'
                    observedGeneration:
                      format: 'int64'
                      type: 'integer'
                    reason:
                      type: 'string'
                    status:
                      type: 'string'
                    type:
                      type: 'string'
                  type: 'object'
                nullable: true
                type: 'array'
              inventory:
                additionalProperties:
                  additionalProperties:
                    items:
                      type: 'string'
                    type: 'array'
                  type: 'object'
                nullable: true
                type: 'object'
              leftovers:
                description: 'Objects that are no longer wanted, and stay for lack of `prune`.'
                format: 'int64'
                nullable: true
                type: 'integer'
              rolledOutGeneration:
                description: 'The last generation whose add-ons reached every cluster.'
                format: 'int64'
                nullable: true
                type: 'integer'
              unsupported:
                description: 'What a platform cannot express.'
                items:
                  type: 'string'
                nullable: true
                type: 'array'
            type: 'object'
        required:
        - 'spec'
        title: 'Blueprint'
        type: 'object'
    served: true
    storage: true
    subresources:
      status: {}
