/* base_model.h: the real base model for tests, downloaded to the user's cache if need be. */
#pragma once
#include "encoder/network.h"

char *base_model_folder(void);
Tokenizer *base_model_tokenizer(void);
/* With an adapter, which may be NULL. */
Network *base_model_network(const void *adapter, size_t size, CoreLimiter *cores, GError **error);
