# Builds the API reference, docs/api.md. The other pages are read as they are.
site_name: hyperslab
exclude_docs: |
  *.png
  *.md
  !api.md
use_directory_urls: false
strict: true
theme:
  name: mkdocs
  highlightjs: false
markdown_extensions:
  - attr_list
  - mkdocs-click
plugins:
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
