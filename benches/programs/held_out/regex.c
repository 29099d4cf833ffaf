// Parsing: a tokeniser for a C-like text, and a backtracking matcher of patterns.
#include "../common.h"

typedef enum { END, WORD, NUMBER, STRING, OPERATOR, BRACKET } Kind;
typedef struct { Kind kind; const char *start; size_t length; } Token;

static int is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
static int is_digit(char c) { return c >= '0' && c <= '9'; }

static Token next_token(const char *p) {
    while (*p == ' ' || *p == '\t' || *p == '\n' || *p == '\r')
        p++;
    Token token = {OPERATOR, p, 0};
    switch (*p) {
    case 0:
        return (Token){END, p, 0};
    case '(': case ')': case '[': case ']': case '{': case '}':
        token.kind = BRACKET, p++;
        break;
    case '"':
        for (p++; *p && *p++ != '"';) {}
        token.kind = STRING;
        break;
    default:
        if (is_digit(*p))
            for (token.kind = NUMBER; is_digit(*p);) p++;
        else if (is_letter(*p))
            for (token.kind = WORD; is_letter(*p) || is_digit(*p);) p++;
        else
            p += 1 + (p[1] == '=');
    }
    token.length = p - token.start;
    return token;
}

static int fits(char pattern, char c) { return pattern == '.' || pattern == c || (pattern == '#' && is_digit(c)); }

static int matches(const char *pattern, const char *text, const char *end) {
    if (!*pattern)
        return 1;
    if (pattern[1] == '*') {
        do {
            if (matches(pattern + 2, text, end))
                return 1;
        } while (text < end && fits(*pattern, *text++));
        return 0;
    }
    if (*pattern == '$')
        return text == end;
    return text < end && fits(*pattern, *text) && matches(pattern + 1, text + 1, end);
}

int main(int argc, char **argv) {
    static const char *pieces[] = {"count ", "total_size", " += ", "(", ")", "4096", "\"a text\"", ";\n\t", "item2", "[", "]", ", ", "return "};
    static const char *patterns[] = {".*t.*e$", ".*##*$", "r.t*urn"};
    static char text[400000];
    vary_input(argc);
    for (char *p = text; p < text + sizeof text - 16;)
        p = strchr(strcpy(p, pieces[next_random() % 13]), 0);
    long counts[6] = {0}, matched = 0;
    for (int round = 0; round < 90; round++)
        for (Token token = next_token(text); token.kind != END; token = next_token(token.start + token.length)) {
            counts[token.kind]++;
            if (token.kind == WORD)
                matched += matches(patterns[round % 3], token.start, token.start + token.length);
        }
    printf("%ld %ld %ld %ld\n", counts[WORD], counts[NUMBER], counts[BRACKET], matched);
}
