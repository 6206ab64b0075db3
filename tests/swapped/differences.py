"""The tests of scikit-learn that cannot pass here, how each fails, and why."""

from typing import NamedTuple

PRIVATE = "a private interface of scikit-learn"


class Expected(NamedTuple):
    # A pattern for the error, followed by a line with the test's name and parameters.
    symptom: str
    # PRIVATE, or the start of a row of docs/scikit-learn.md.
    cause: str


EXPECTED = {
    "test_build_pruned_tree_py": Expected("expected sklearn.tree._tree.Tree", PRIVATE),
    "test_build_pruned_tree_infinite_loop": Expected("expected sklearn.tree._tree.Tree", PRIVATE),
    # It asks that the compiled builder run out of memory, since that reserves all its leaves.
    "test_huge_allocations": Expected("DID NOT RAISE", PRIVATE),
    "test_split_impurity": Expected("no attribute '_preprocess_X'", PRIVATE),
    "test_fit_categorical_raw_labels_are_reencoded": Expected("'_categorical_encoder'", PRIVATE),
    # These ask for the private code of a split that is stored as a hash.
    "test_random_splitter_categorical": Expected(r"int8\(1\) == 2", PRIVATE),
    "test_random_splitter_high_cardinality_categorical": Expected(r"int8\(1\) == 2", PRIVATE),
    "test_fit_categorical_missing_values": Expected("Arrays are not equal", "An unseen category"),
    "test_error": Expected("DID NOT RAISE", "Categorical columns"),
    "test_no_sparse_with_categorical": Expected("DID NOT RAISE", "Categorical columns"),
    "test_fit_categorical_with_absolute_error": Expected("DID NOT RAISE", "Categorical columns"),
    "test_decision_tree_best_splitter_rejects_categorical_limits": Expected(
        "DID NOT RAISE", "Categorical columns"
    ),
    "test_predict_sparse_int64_indices_raises": Expected("DID NOT RAISE", "Sparse `X`"),
    "test_almost_constant_feature": Expected("== 0", "Precision"),
    "test_big_input": Expected("DID NOT RAISE", "Precision"),
    "test_export_text": Expected(r"\+ \|--- feature_0 <= 0.00", "Ties"),
    "test_export_text_feature_class_names_array_support": Expected(r"\+ \|--- a <= 0.00", "Ties"),
    "test_min_weight_fraction_leaf_on_sparse_input": Expected(
        r"\(9\) >= \(30 \* ", "`min_weight_fraction_leaf`"
    ),
    "test_missing_value_errors": Expected("DID NOT RAISE", "Sparse `X`"),
    "test_friedman_mse_deprecation": Expected("DID NOT WARN", '`criterion="friedman_mse"`'),
    # Those of the forests.
    "test_validate_y_class_weight": Expected("has no setter", "Setting a fitted attribute"),
    "test_oob_not_computed_twice": Expected("'_set_oob_score_and_attributes'", PRIVATE),
    # It reads `_sample_weight`, which a forest keeps only for a bootstrap.
    "test_class_weights_forest": Expected(r"(?s)NoneType.*-False-", PRIVATE),
    "test_mse_criterion_object_segfault_smoke_test": Expected("'criterion'", "A `Criterion`"),
    "test_classifier_error_oob_score_multiclass_multioutput": Expected(
        "DID NOT RAISE", "`oob_score` with several outputs"
    ),
    "test_class_weight_errors": Expected("outputs and classes|DID NOT WARN", "A warm start"),
    "test_estimators_samples": Expected("Not equal to tolerance", "Refitting `estimators_[i]`"),
}
