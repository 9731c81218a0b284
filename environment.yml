# conda env create -f environment.yml && conda activate ozone && pip install --no-deps .
name: ozone
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - pip
  - setuptools>=77
  - cartopy>=0.23
  - dask-core>=2024.8
  - distributed>=2024.8
  - filelock>=3.15
  - geopandas>=1.0
  - jinja2>=3.1
  - lightgbm>=4.4
  - matplotlib-base>=3.10
  - netcdf4>=1.7
  - numpy>=2.0
  - openpyxl>=3.1
  - pandas>=2.2
  - platformdirs>=4.2
  - plotly>=6.0
  - pyarrow>=17
  - pyproj>=3.6
  - pytorch>=2.4
  - rasterio>=1.4
  - requests>=2.32
  - rich>=13.7
  - rioxarray>=0.17
  - safetensors>=0.4
  - scikit-learn>=1.6
  - scipy>=1.13
  - shapely>=2.0
  - threadpoolctl>=3.5
  - truststore>=0.10
  - xarray>=2024.7
