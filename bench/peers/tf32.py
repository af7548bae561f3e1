"""The one switch for TF32 products in the GPU peers."""


def set_precision(framework: str, allows_tf32: bool) -> None:
    """`framework` is `jax` or `torch`."""
    if framework == "jax":
        import jax

        jax.config.update("jax_default_matmul_precision", "tensorfloat32" if allows_tf32 else "highest")
    else:
        import torch

        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allows_tf32
