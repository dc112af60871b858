from torch_geometric.transforms import BaseTransform


class Transform(BaseTransform):
    """Prints every setting, since PyG notices a changed ``pre_transform`` by its ``repr``."""

    def __repr__(self) -> str:
        settings = dict(vars(self))
        settings.update(sorted(settings.pop("options", {}).items()))
        listed = ", ".join(f"{name}={value!r}" for name, value in settings.items())
        return f"{type(self).__name__}({listed})"
