"""Other libraries' models, in and out.

`loading.py` opens whatever a MODEL argument names, and `export.py` writes a model for another
runtime. `public_models.py` converts any public model, with the help of one file for each family.
"""
