#include "encoder/pinned.h"

const PinnedModel pinned_model = {
    .repository = "sentence-transformers/all-MiniLM-L12-v2",
    .revision = "a50ef00143b4d5391434df20ae11632588ac25be",
    .files =
        {
            {"config.json", "bc451f333af67312ba0de5018ef1c9ba663cb18549443e568f0bd35262dc1c48", 615},
            {"vocab.txt", "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3", 231508},
            {"model.safetensors", "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542",
             133466304},
        },
};
