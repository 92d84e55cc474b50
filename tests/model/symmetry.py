import torch

import so3uformer as so3


def worst_error(model, x, symmetries, least_up=None):
    """Of the logits and of up. With `least_up`, up must be longer than that, or its check is empty."""
    with torch.no_grad():
        level = model.run(x[None])
        turned = model.run(torch.stack([so3.rotate_nodes(x, g) for g in symmetries]))
    expected = torch.stack([so3.rotate_nodes(level.logits[0], g) for g in symmetries])
    errors = (turned.logits - expected).norm(dim=(1, 2)) / level.logits.norm()
    if level.up is not None:
        assert least_up is None or level.up.norm() > least_up
        errors = errors.maximum((turned.up - torch.tensor(symmetries).to(x) @ level.up[0]).norm(dim=1))
    return errors.max().item()
