/* As much of the preprocessor as can be done without the headers and the command line. */
#include "source/tokens.h"

#include "base/text.h"
#include "source/names.h"

#include <string.h>

enum { MAX_TOKENS = 1 << 21, MAX_NESTING = 64 };

typedef struct {
    Token *body;
    size_t count;
    bool expands; /* not once undefined, nor if it has parameters */
    bool uncertain;
    bool active;
} Macro;

typedef struct {
    Arena *arena;
    CLexer lexer;
    Token *tokens;
    size_t count;
    size_t steps;
    Macro *macros;
    size_t macro_count;
    Names macro_names;
    int depth;      /* of #if */
    int dropped_at; /* the depth of the branch that is being dropped, or 0 */
    bool awaits_else;
    bool next_is_uncertain;
    bool hides_linkage;
} Preprocessor;

static Macro *find_macro(const Preprocessor *state, const Token *name)
{
    size_t place =
        name->kind == TOKEN_WORD ? names_find(&state->macro_names, name->text) : NO_PLACE;
    return place == NO_PLACE ? NULL : &state->macros[place];
}

static void read_macro(Preprocessor *state, bool defines)
{
    Token name = c_lexer_next(&state->lexer);
    Macro fresh = {.expands = defines && *state->lexer.at != '('};
    fresh.uncertain = state->depth > 0 || (defines && !fresh.expands);
    for (Token token = c_lexer_next(&state->lexer); token.kind != TOKEN_END;
         token = c_lexer_next(&state->lexer)) {
        state->hides_linkage |= token_is(&token, "extern");
        *ARENA_PUSH(state->arena, fresh.body, fresh.count) = token;
    }
    Macro *macro = find_macro(state, &name);
    if (macro && state->dropped_at) {
        macro->uncertain = true;
    } else {
        names_set(state->arena, &state->macro_names, name.text, state->macro_count);
        *ARENA_PUSH(state->arena, state->macros, state->macro_count) = fresh;
    }
}

/* The language's and the toolkit's own headers declare nothing of the user's. */
static bool is_standard_header(Preprocessor *state)
{
    Token open = c_lexer_next(&state->lexer);
    Token name = c_lexer_next(&state->lexer);
    Token next = c_lexer_next(&state->lexer);
    return token_is(&open, "<") &&
           (token_is(&next, ">") ||
            token_in(&name, "assert float limits math stdbool stddef stdint stdio stdlib string "
                            "cooperative_groups cuda cuda_bf16 cuda_fp16 cuda_runtime mma"));
}

static void read_condition(Preprocessor *state, const Token *directive)
{
    if (text_starts_with(directive->text, "if")) {
        Token condition = c_lexer_next(&state->lexer);
        state->depth++;
        if (!state->dropped_at && token_is(&condition, "0")) {
            state->dropped_at = state->depth;
            state->awaits_else = true;
        }
    } else if (token_is(directive, "endif")) {
        state->dropped_at = state->dropped_at == state->depth ? 0 : state->dropped_at;
        state->depth -= state->depth > 0;
    } else if (!state->dropped_at || state->dropped_at == state->depth) {
        state->dropped_at = state->dropped_at && state->awaits_else ? 0 : state->depth;
        state->awaits_else = false;
    }
}

static void read_directive(Preprocessor *state)
{
    Token directive = c_lexer_next(&state->lexer);
    if (token_in(&directive, "define undef")) {
        read_macro(state, token_is(&directive, "define"));
    } else if (token_in(&directive, "if ifdef ifndef elif elifdef elifndef else endif")) {
        read_condition(state, &directive);
        state->next_is_uncertain = true;
    } else if (token_is(&directive, "include") && !is_standard_header(state)) {
        state->hides_linkage = state->next_is_uncertain = true;
    }
    while (c_lexer_next(&state->lexer).kind != TOKEN_END) {
    }
}

static bool emit(Preprocessor *state, Token token, int nesting)
{
    Macro *macro = find_macro(state, &token);
    token.uncertain |= state->depth > 0 || (macro && macro->uncertain);
    if (++state->steps > MAX_TOKENS || nesting > MAX_NESTING) {
        return false;
    }
    if (!macro || !macro->expands || macro->active) {
        token.uncertain |= state->next_is_uncertain;
        state->next_is_uncertain = false;
        *ARENA_PUSH(state->arena, state->tokens, state->count) = token;
        return true;
    }
    macro->active = true;
    state->next_is_uncertain |= token.uncertain;
    for (size_t i = 0; i < macro->count; i++) {
        Token part = macro->body[i];
        part.line = token.line;
        part.uncertain = token.uncertain;
        if (!emit(state, part, nesting + 1)) {
            return false;
        }
    }
    macro->active = false;
    return true;
}

static bool read_line(Preprocessor *state)
{
    Token token = c_lexer_next(&state->lexer);
    if (token_is(&token, "#")) {
        read_directive(state);
        return true;
    }
    for (; token.kind != TOKEN_END; token = c_lexer_next(&state->lexer)) {
        state->hides_linkage |= token_in(&token, "__BEGIN_DECLS __asm__ asm") ||
                                (state->dropped_at && token_is(&token, "extern"));
        if (!state->dropped_at && !emit(state, token, 0)) {
            return false;
        }
    }
    return true;
}

/* Its limit on nesting also bounds the recursion of whatever reads the tokens. */
static bool pair_brackets(Token *tokens, size_t count)
{
    static const char opening[] = "([{";
    static const char closing[] = ")]}";
    Token *open[MAX_NESTING];
    size_t depth = 0;
    for (Token *token = tokens; token < tokens + count; token++) {
        if (token_in(token, "( [ {")) {
            if (depth == MAX_NESTING) {
                return false;
            }
            open[depth++] = token;
        } else if (token_in(token, ") ] }")) {
            char wanted = opening[strchr(closing, *token->text) - closing];
            if (depth == 0 || *open[--depth]->text != wanted) {
                return false;
            }
            open[depth]->span = (size_t)(token - open[depth]);
        }
    }
    return depth == 0;
}

bool tokens_read(Arena *arena, const char *text, size_t size, Lexed *lexed)
{
    Preprocessor state = {.arena = arena, .lexer = c_lexer_start(arena, text, size)};
    do {
        if (!read_line(&state)) {
            return false;
        }
    } while (c_lexer_next_line(&state.lexer));
    *ARENA_PUSH(arena, state.tokens, state.count) = (Token){.text = "", .line = state.lexer.line};
    *lexed = (Lexed){{state.tokens, state.tokens + state.count - 1}, state.hides_linkage};
    return pair_brackets(state.tokens, state.count);
}
