site_name: hawk and eagle
site_description: Write one sample's step in Python; run a million of them, each until it is done
use_directory_urls: false
exclude_docs: /hooks/
hooks: [docs/hooks/repository.py]
watch: [CHANGELOG.md, CONTRIBUTING.md, examples, packages]

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the theme's own fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [packages/hawk-core/src, packages/eagle-core/src]
          options:
            docstring_style: null
            extensions: [griffe_sphinx, docs/hooks/docstrings.py]
            filters: public
            group_by_category: false
            members_order: [__all__, source]
            preload_modules: [hawk] # eagle exports some of its names
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_heading: true
            show_overloads: false
            show_signature_annotations: true
            show_source: false

nav:
  - index.md
  - start.md
  - migrating.md
  - Writing kernels:
      - language.md
      - math.md
      - matrices.md
      - random.md
      - tables.md
      - irregular.md
      - vocabularies.md
  - Running them:
      - running.md
      - graphs.md
      - gradients.md
      - equations.md
      - gpu.md
      - libraries.md
      - artifacts.md
  - Reference:
      - performance.md
      - limits.md
      - api/hawk.md
      - api/eagle.md
      - api/plugins.md
      - repository/CHANGELOG.md
  - Extending:
      - plugins.md
      - testing.md
      - architecture.md
      - repository/CONTRIBUTING.md
