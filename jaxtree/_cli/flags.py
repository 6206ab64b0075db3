"""The estimators' parameters as flags, also in the estimators' own messages."""

import re

# Options that go to the estimator under their own names.
PARAMETERS = (
    *("ccp_alpha", "class_weight", "criterion", "device", "max_depth", "max_leaf_nodes"),
    *("min_samples_category", "min_samples_leaf", "n_jobs", "splitter"),
)
FLAGS = {name: "--" + name.replace("_", "-") for name in (*PARAMETERS, "pruning")}
FLAGS |= {"n_jobs": "--jobs", "random_state": "--seed", "sample_weight": "--weight"}
_PHRASES = {
    'DecisionTreeClassifier(criterion="gain_ratio", multiway=True)': "--algorithm cart",
    "pass None, or": "pass",
    " or None. Got": ". Got",
    ", or use to_text() or to_dot()": ", or use --format text or dot",
    ", with feature_names": " in the table, and fit again",
}
_MENTION = re.compile(
    r"The '(?P<refused>\w+)' parameter of \w+"
    r"|(?P<set>\w+)=['\"]?(?P<value>[\w.+-]*\w)['\"]?"
    # Other text in quotes is the user's, as is a file's name.
    r"|(?<!\w)'[^']*'|\"[^\"]*\"|\S*[/.]\w+"
    r"|(?P<named>\w+_\w+)"
)


def with_flags(message: str) -> str:
    """`Set max_depth=3` becomes `Set --max-depth 3`."""

    def reword(mention: re.Match[str]) -> str:
        flag = FLAGS.get(mention["refused"] or mention["set"] or mention["named"])
        return f"{flag} {mention['value'] or ''}".strip() if flag else mention[0]

    for phrase, words in _PHRASES.items():
        message = message.replace(phrase, words)
    return _MENTION.sub(reword, message)
