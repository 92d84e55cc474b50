import numpy as np
import pytest

import so3uformer as so3
import sphereviz


def test_the_steps_are_the_models_own_and_a_wrong_up_spoils_the_labels():
    explorer = sphereviz.upright(roll=120)
    rough, edges, _, labels = explorer.frame.rows[0]
    truth = explorer.rotation.apply([0, 0, 1])
    own = so3.load("upright").predict(rough.field.values / np.float32(255))
    assert (own.labels == explorer.labels).mean() > 0.99
    assert np.degrees(so3.geodesic_distance(explorer.steps.up[0].numpy().astype(float), truth)) < 2

    (vertical,) = (m for m in edges.marks if m.colour == "orange" and isinstance(m, sphereviz.Arcs))
    normals = np.cross(vertical.starts, vertical.ends)
    assert len(normals) > 50 and np.median(abs(normals @ truth) / np.linalg.norm(normals, axis=1)) < 0.1

    explorer.along = "top"
    assert int(explorer.frame.rows[0][3].score.text) < int(labels.score.text) / 2


def test_another_kind_of_model_is_refused():
    with pytest.raises(ValueError, match="like 'upright'"):
        sphereviz.upright(model="paper")
