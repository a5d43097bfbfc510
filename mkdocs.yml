site_name: hyperslab
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  anchors: warn
hooks: [scripts/site_hooks.py]
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, navigation.footer, toc.integrate]
extra_css: [site.css]
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Basics:
      - arrays.md
      - writing.md
      - sharing.md
      - rust.md
  - Guides:
      - from-h5py.md
      - stand-in.md
      - from-pytables.md
      - shell.md
      - netcdf.md
      - training.md
      - frames.md
      - integration.md
      - tables.md
      - conditions.md
      - indexes.md
      - ecosystem.md
      - versions.md
      - remote.md
      - tuning.md
      - repack.md
  - Reference:
      - api.md
      - benchmarks.md
      - CHANGELOG.md
  - Internals:
      - architecture.md
      - commits.md
      - layouts.md
      - queries.md
      - column-layout.md
      - history-layout.md
      - fuzzing.md
      - CONTRIBUTING.md
markdown_extensions:
  - attr_list
  - mkdocs-click
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: null
            filters: ["!^_", "^__(init|call|getitem|setitem)__$"]
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
