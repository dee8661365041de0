"""Builds the manual into a site: sphinx-build docs site."""

import skbayesbp

project = "skbayesbp"
release = skbayesbp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
default_role = "literal"
myst_heading_anchors = 3
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    # Methods of our own base classes, but not those of scikit-learn's.
    "inherited-members": (
        "BaseEstimator,RegressorMixin,ClassifierMixin,CallbackSupportMixin,"
        "_MetadataRequester,_SetOutputMixin"
    ),
    "exclude-members": ",".join(
        f"set_{method}_request"
        for method in (
            "fit",
            "partial_fit",
            "predict",
            "predict_proba",
            "predict_log_proba",
            "score",
        )
    ),
}
