"""The sign-LMS family of adaptive predictors."""
