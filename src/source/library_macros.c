#include "source/library_macros.h"

#include "base/text.h"

#include <ctype.h>

static bool may_probe(const Token *token)
{
    static const char *const prefixes[] = {"__cpp_lib", "__STDCPP", "__glibcxx", "##"};
    bool probes = token->text[0] == '_' && isupper((unsigned char)token->text[1]);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        probes |= text_starts_with(token->text, prefixes[i]);
    }
    return probes || (token_is(token, "#") && token_is(token + 1, "#"));
}

bool may_probe_library(const Token *tokens)
{
    while (tokens->kind && !may_probe(tokens)) {
        tokens++;
    }
    return tokens->kind != TOKEN_END;
}
