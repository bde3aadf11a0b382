"""The catalogues of gettext: PO files and their templates."""
