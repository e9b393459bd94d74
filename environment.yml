# For Binder, and for conda users: conda env create -f environment.yml
name: rdml
channels:
  - conda-forge
dependencies:
  - python=3.14 # repo2docker reads no other form
  - numpy>=2.4
  - scipy>=1.17
  - pillow>=12
  - threadpoolctl>=3.1
  - tqdm>=4.66
  - matplotlib-base>=3.11
  - pandas>=3
  - ipywidgets>=8.1
  - jupyterlab
  - jupyterlab-myst
  - jupyter-book>=1.0.4,<2
  - numpydoc>=1.8
  - nbval>=0.11
  - nbgrader>=0.9
  - pip
  - pip:
      - scikit-learn>=1.10
      - sphinx-exercise>=1.2
      - sphinx-proof>=0.4
      - --editable .
