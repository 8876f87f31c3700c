import numpy as np
import onnx
import pytest
from peers import assert_agrees
from skl2onnx import to_onnx
from sklearn import datasets, ensemble, linear_model, neighbors, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

X, CLASSES = datasets.load_iris(return_X_y=True)
X = np.column_stack([X, np.arange(len(X)) % 3]).astype(np.float32)
X[::11, 1] = np.nan
TARGETS = {
    "names": np.array(["a", "b", "c"])[CLASSES],
    "two": CLASSES % 2,
    "numbers": X[:, 0] * X[:, 2],
}

CLASSIFIERS = [
    linear_model.LogisticRegression(),
    ensemble.RandomForestClassifier(9, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=9),
    svm.SVC(),
    svm.SVC(kernel="poly", probability=True, random_state=0),
    linear_model.SGDClassifier(loss="log_loss", random_state=0),
]
REGRESSORS = [
    linear_model.Ridge(),
    ensemble.ExtraTreesRegressor(5),
    svm.SVR(),
    neighbors.KNeighborsRegressor(),
]
CASES = [(model, target) for model in CLASSIFIERS for target in ("names", "two")]
CASES += [(model, "numbers") for model in REGRESSORS]


@pytest.mark.parametrize(("estimator", "target"), CASES, ids=str)
def test_pipeline(estimator, target, tmp_path):
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    features = make_column_transformer(
        (numbers, [0, 1, 2, 3]), (preprocessing.OneHotEncoder(), [4])
    )
    pipeline = make_pipeline(features, preprocessing.Normalizer(), estimator).fit(
        X[::2], TARGETS[target][::2]
    )
    onnx.save(to_onnx(pipeline, X[:1]), tmp_path / "model.onnx")
    assert_agrees(tmp_path / "model.onnx", {"X": X[1::4]})
