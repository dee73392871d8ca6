"""Lightning moves batches itself, never calls set_epoch() on a loader, and stops at len()."""

import pytest
import torch

from support import ROWS, rows_of

pytestmark = pytest.mark.filterwarnings("ignore")


def test_fitting_and_resuming(make_loader, device, tmp_path):
    lightning = pytest.importorskip("lightning.pytorch")
    environments = pytest.importorskip("lightning.pytorch.plugins.environments")

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3, 1)
            self.seen = []

        def training_step(self, batch, index):
            self.seen += rows_of(batch)
            loss = (self.layer(batch.dense) - batch["label"]).abs().mean()
            self.log("loss", loss, on_epoch=True)
            return loss

        def validation_step(self, batch, index):
            self.layer(batch.dense)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=1e-4)

    def fit(epochs, checkpoint=None):
        trainer = lightning.Trainer(
            max_epochs=epochs,
            accelerator=device,
            devices=1,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            default_root_dir=tmp_path,
            # Or it would look for MPI and the like.
            plugins=[environments.LightningEnvironment()],
        )
        model = Model()
        loaders = make_loader("cpu", shuffle=True), make_loader("cpu")
        trainer.fit(model, *loaders, ckpt_path=checkpoint)
        return model.seen, trainer.checkpoint_callback.best_model_path

    reference = make_loader(shuffle=True)
    expected = [row for _ in range(4) for row in rows_of(*reference)]
    seen, checkpoint = fit(epochs=2)
    assert seen == expected[: 2 * ROWS]
    assert fit(epochs=4, checkpoint=checkpoint)[0] == expected[2 * ROWS :]
