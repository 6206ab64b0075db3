"""The scikit-learn surface: parameters, their validation, and the four presets."""
