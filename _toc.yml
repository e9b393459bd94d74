format: jb-book
root: book/intro
parts:
  - caption: RDML
    numbered: 1
    chapters:
      - file: book/rdml/metrics
      - file: book/rdml/pairs
      - file: book/rdml/nuclear
      - file: book/rdml/algorithm
      - file: book/rdml/printed
      - file: book/rdml/anchored
      - file: book/rdml/estimator
      - file: book/rdml/convergence
      - file: book/rdml/experiments
  - caption: New people and classes
    numbered: 1
    chapters:
      - file: book/unseen/verification
      - file: book/unseen/retrieval
  - caption: Robust losses
    numbered: 1
    chapters:
      - file: book/robust/irls
      - file: book/robust/repair
      - file: book/robust/probabilities
  - caption: Self-taught learning
    numbered: 1
    chapters:
      - file: book/stl/objective
      - file: book/stl/steps
      - file: book/stl/convex
      - file: book/stl/classify
      - file: book/stl/claims
      - file: book/stl/patches
  - caption: Practice
    numbered: 1
    chapters:
      - file: book/own_data
  - caption: Reference
    chapters:
      - file: book/benchmarks
      - file: book/speed
      - file: book/notation
      - file: book/errata
      - file: book/instructors
      - file: book/api
      - file: book/references
