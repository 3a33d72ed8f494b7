"""How a sound codes, and the sign-LMS family of adaptive predictors."""
