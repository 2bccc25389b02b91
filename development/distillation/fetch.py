"""Puts the picture half of each teacher, and its answers to the prompts, in the work folder."""

import argparse
import shutil
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import normalize

from development.distillation.prompts import BALL_QUERIES, CONCEPTS, HEAD_QUERIES

SIGLIP, OWL = "google/siglip2-base-patch16-224", "google/owlvit-base-patch32"
_WHOLE = {
    "dino": "facebook/dinov2-small",
    "detr": "facebook/detr-resnet-50",
    "backbone": "timm/mobilenetv3_large_100.ra_in1k",
}
_SIGLIP_TOKENS = 64  # it was trained on text padded to this length


def concept_directions() -> Tensor:
    """(concepts, 768): the mean embedding of a concept's prompts, less that of their opposites."""
    texts = sorted({text for sides in CONCEPTS.values() for side in sides for text in side})
    tokenizer = transformers.AutoTokenizer.from_pretrained(SIGLIP)
    tokens = tokenizer(texts, padding="max_length", max_length=_SIGLIP_TOKENS, return_tensors="pt")["input_ids"]
    embeddings = normalize(transformers.SiglipTextModel.from_pretrained(SIGLIP)(input_ids=tokens).pooler_output)

    def mean(side: tuple[str, ...]) -> Tensor:
        return normalize(embeddings[[texts.index(text) for text in side]].mean(0), dim=0)

    return torch.stack([mean(prompts) - mean(opposites) for prompts, opposites in CONCEPTS.values()])


def save_owl(folder: Path) -> Tensor:
    """Saves OWL-ViT with an empty text half, and returns the embeddings of its queries."""
    model = transformers.OwlViTForObjectDetection.from_pretrained(OWL)
    tokens = transformers.AutoTokenizer.from_pretrained(OWL)(
        [*HEAD_QUERIES, *BALL_QUERIES], padding="max_length", max_length=16, return_tensors="pt"
    )
    queries = model.owlvit.text_projection(model.owlvit.text_model(**tokens).pooler_output)
    text = model.config.text_config
    text.num_hidden_layers, text.vocab_size, text.bos_token_id, text.eos_token_id = 0, 2, 0, 1
    model.owlvit.text_model = type(model.owlvit.text_model)(text)
    model.save_pretrained(folder)
    return normalize(queries)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    folder = parser.parse_args().work / "teachers"
    for name, repository in _WHOLE.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for file in ("config.json", "model.safetensors"):
            shutil.copyfile(hf_hub_download(repository, file), folder / name / file)
    queries = save_owl(folder / "owl")
    transformers.SiglipVisionModel.from_pretrained(SIGLIP).save_pretrained(folder / "siglip")
    save_file({"concepts": concept_directions(), "queries": queries}, folder / "prompts.safetensors")


if __name__ == "__main__":
    main()
