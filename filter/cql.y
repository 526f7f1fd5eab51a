/* CQL2 text, with ECQL's spellings. Any expression may stand anywhere: resolve.c checks the kinds,
 * for every language alike. Geometries are built as GeoJSON, which geo/shape.c reads. */
%require "3.6"
%define api.prefix {cql_}
%define api.pure full
%define parse.error custom
%define parse.lac full
%expect 0
%parse-param {struct parser *parser}
%lex-param {struct parser *parser}

%code requires {
#include "filter/calls.h"
#include "filter/parse.h"

#include <cjson/cJSON.h>

struct parser;
}

%union {
    struct text text;
    struct node *node;
    cJSON *json;
}

%code {
struct parser {
    struct tree *tree;
    void *scanner;
    const char *at;    /* Of the last token. */
    bool follows_like; /* With nothing in between but the likes of CASEI(. */
    struct node *root;
};

/* The scanner's. */
int cql_lex(CQL_STYPE *value, void *scanner);
int cql_lex_init_extra(const char *source, void **scanner);
struct yy_buffer_state *cql__scan_string(const char *source, void *scanner);
int cql_lex_destroy(void *scanner);

static int next_token(CQL_STYPE *value, struct parser *parser) {
    int token = cql_lex(value, parser->scanner);
    bool is_pattern = parser->follows_like;
    parser->at = value->text.bytes;
    parser->follows_like = token == LIKE || (is_pattern && (token == NAME || token == '('));
    return token == STRING && is_pattern ? PATTERN : token;
}
#undef yylex
#define yylex next_token

/* Only called when the stack is full. */
static void cql_error(struct parser *parser, const char *message) {
    (void)message;
    tree_fail_too_deep(parser->tree, parser->at);
}
#define YYMAXDEPTH (8 * TREE_MOST_DEPTH)

#define TREE (parser->tree)
#define AT(node) ((node)->place.at)
#define SET(result, node) do { if (!((result) = (node))) YYABORT; } while (0)

static struct node *list_of(struct tree *tree, const char *at, struct node *first);
static struct node *infix(struct tree *tree, struct node *a, struct text name, struct node *b);
static struct node *negate_if(struct tree *tree, struct text word, struct node *node);
static struct node *signed_operand(struct tree *tree, struct text sign, struct node *operand);
static struct text unquote(struct tree *tree, struct text quoted, bool is_pattern);
static struct node *string_literal(struct tree *tree, struct text quoted, bool is_pattern);
static cJSON *append(cJSON *array, cJSON *item);
static cJSON *coordinate(struct text digits, int sign);
static cJSON *geojson(struct text opening, const char *key, cJSON *contents);
static struct node *geometry_literal(struct tree *tree, const char *at, cJSON *geometry);
}

%token <text> AND OR NOT LIKE BETWEEN IN IS NULL_WORD TRUE_WORD FALSE_WORD DIV
%token <text> BEFORE AFTER DURING TEQUALS BEFORE_OR_DURING DURING_OR_AFTER
%token <text> POINT MULTIPOINT GEOMETRY COLLECTION /* Each with its opening parenthesis. */
%token <text> TIME PERIOD NUMBER NAME QUOTED_NAME STRING PATTERN COMPARISON OPEN_QUOTE
%token <text> '+' '-' '*' '/' '%' '^' '(' CLOSING

%type <node> expression conjunction negation predicate sum product power operand primary list
%type <text> name maybe_not timing adding multiplying
%type <json> geometry geometries nest nests points point position coordinate
%destructor { cJSON_Delete($$); } <json>

%%

filter: expression { parser->root = $1; };

expression:
    conjunction
  | expression OR conjunction { SET($$, infix(TREE, $1, $2, $3)); };

conjunction:
    negation
  | conjunction AND negation { SET($$, infix(TREE, $1, $2, $3)); };

negation:
    predicate
  | NOT negation { SET($$, negate_if(TREE, $1, $2)); };

predicate:
    sum
  | sum COMPARISON sum { SET($$, infix(TREE, $1, $2, $3)); }
  | sum timing sum { SET($$, infix(TREE, $1, $2, $3)); }
  | sum maybe_not LIKE sum { SET($$, negate_if(TREE, $2, infix(TREE, $1, $3, $4))); }
  | sum maybe_not IN '(' list CLOSING { SET($$, negate_if(TREE, $2, infix(TREE, $1, $3, $5))); }
  | sum maybe_not BETWEEN sum AND sum {
        $$ = tree_append(TREE, tree_append(TREE, list_of(TREE, AT($1), $1), $4), $6);
        SET($$, negate_if(TREE, $2, tree_call(TREE, AT($1), $3, $$)));
    }
  | predicate IS maybe_not NULL_WORD {
        SET($$, negate_if(TREE, $3, tree_unary(TREE, AT($1), "isNull", $1)));
    }
  | IN '(' list CLOSING { SET($$, infix(TREE, tree_property(TREE, $1.bytes, text_of("id")), $1, $3)); };

maybe_not: %empty { $$ = (struct text){0}; } | NOT;

timing:
    BEFORE { $$ = text_of("T_BEFORE"); }
  | AFTER { $$ = text_of("T_AFTER"); }
  | DURING { $$ = text_of("T_DURING"); }
  | TEQUALS { $$ = text_of("T_EQUALS"); }
  | BEFORE_OR_DURING { $$ = text_of("BEFORE OR DURING"); }
  | DURING_OR_AFTER { $$ = text_of("DURING OR AFTER"); };

adding: '+' | '-';
multiplying: '*' | '/' | '%' | DIV;

sum: product | sum adding product { SET($$, infix(TREE, $1, $2, $3)); };
product: power | product multiplying power { SET($$, infix(TREE, $1, $2, $3)); };
power: operand | operand '^' power { SET($$, infix(TREE, $1, $2, $3)); };
operand: primary | adding operand { SET($$, signed_operand(TREE, $1, $2)); };

primary:
    NUMBER { SET($$, tree_number(TREE, $1.bytes, $1)); }
  | STRING { $$ = string_literal(TREE, $1, false); }
  | PATTERN { $$ = string_literal(TREE, $1, true); }
  | TRUE_WORD { $$ = tree_literal(TREE, $1.bytes, datum_boolean(true)); }
  | FALSE_WORD { $$ = tree_literal(TREE, $1.bytes, datum_boolean(false)); }
  | TIME { SET($$, tree_time(TREE, $1.bytes, $1)); }
  | PERIOD { SET($$, tree_period(TREE, $1.bytes, $1)); }
  | name { $$ = tree_property(TREE, $1.bytes, $1); }
  | QUOTED_NAME { $$ = tree_property(TREE, $1.bytes, unquote(TREE, $1, false)); }
  | NAME '(' list CLOSING { SET($$, tree_call(TREE, $1.bytes, $1, $3)); }
  | NAME '(' CLOSING { SET($$, tree_call(TREE, $1.bytes, $1, tree_node(TREE, $1.bytes, NODE_LIST))); }
  | '(' CLOSING { $$ = tree_node(TREE, $1.bytes, NODE_LIST); }
  | '(' list CLOSING {
        AT($2) = $1.bytes;
        $$ = $2->count == 1 ? $2->arguments[0] : $2;
        $$->parentheses += $2->count == 1;
    }
  | start geometry { SET($$, geometry_literal(TREE, $<text>1.bytes, $2)); };

/* Words that only ECQL or arithmetic reserve are names where a value is expected. */
name: NAME | BEFORE | AFTER | DURING | TEQUALS | DIV;

list:
    expression { SET($$, list_of(TREE, AT($1), $1)); }
  | list ',' expression { SET($$, tree_append(TREE, $1, $3)); };

/* Where the token ahead is. */
start: %empty { $<text>$ = (struct text){parser->at, 0}; };

geometry:
    POINT position CLOSING { $$ = geojson($1, "coordinates", $2); }
  | MULTIPOINT points CLOSING { $$ = geojson($1, "coordinates", $2); }
  | GEOMETRY nests CLOSING { $$ = geojson($1, "coordinates", $2); }
  | COLLECTION geometries CLOSING { $$ = geojson($1, "geometries", $2); };

geometries: geometry { $$ = append(NULL, $1); } | geometries ',' geometry { $$ = append($1, $3); };
points: point { $$ = append(NULL, $1); } | points ',' point { $$ = append($1, $3); };
point: position | '(' position CLOSING { $$ = $2; };
nests: nest { $$ = append(NULL, $1); } | nests ',' nest { $$ = append($1, $3); };
nest: position | '(' nests CLOSING { $$ = $2; };

position:
    coordinate coordinate heights { $$ = append(append(NULL, $1), $2); };
heights: %empty | height | height height;
height: NUMBER | adding NUMBER;

coordinate:
    NUMBER { $$ = coordinate($1, 1); }
  | adding NUMBER { $$ = coordinate($2, *$1.bytes == '-' ? -1 : 1); };

%%

static struct node *list_of(struct tree *tree, const char *at, struct node *first) {
    return tree_append(tree, tree_node(tree, at, NODE_LIST), first);
}

static struct node *infix(struct tree *tree, struct node *a, struct text name, struct node *b) {
    return tree_call(tree, AT(a), name, tree_append(tree, list_of(tree, AT(a), a), b));
}

static struct node *negate_if(struct tree *tree, struct text word, struct node *node) {
    return node && word.bytes ? tree_unary(tree, MIN(word.bytes, AT(node)), "NOT", node) : node;
}

/* The standard's JSON has -x as -1 * x. */
static struct node *signed_operand(struct tree *tree, struct text sign, struct node *operand) {
    struct text digits = operand->literal.text;
    if (node_is_literal(operand, DATUM_NUMBER) && *digits.bytes != '-' && *digits.bytes != '+') {
        g_autofree char *spelling = g_strdup_printf("%c%s", *sign.bytes, digits.bytes);
        return tree_number(tree, sign.bytes, text_of(spelling));
    }
    struct node *factor = tree_number(tree, sign.bytes, text_of(*sign.bytes == '-' ? "-1" : "1"));
    return infix(tree, factor, text_of("*"), operand);
}

/* A backslash that starts no escape stays. So does a pair of them in a pattern, for LIKE to read. */
static struct text unquote(struct tree *tree, struct text quoted, bool is_pattern) {
    static const char letters[] = "abtnvfr'\\", meanings[] = "\a\b\t\n\v\f\r'\\";
    char quote = *quoted.bytes, *start = POOL_NEW(tree->pool, char, quoted.length), *out = start;
    for (const char *at = quoted.bytes + 1; at < text_end(quoted) - 1; at++) {
        const char *letter = quote == '\'' && *at == '\\' ? strchr(letters, at[1]) : NULL;
        if (letter && *letter == '\\' && is_pattern)
            *out++ = '\\';
        *out++ = letter ? meanings[letter - letters] : *at;
        at += letter || *at == quote;
    }
    return text_between(start, out);
}

static struct node *string_literal(struct tree *tree, struct text quoted, bool is_pattern) {
    struct text text = unquote(tree, quoted, is_pattern);
    return tree_literal(tree, quoted.bytes, datum_text(text, TEXT_QUOTED));
}

/* To a new array, if there is none yet. */
static cJSON *append(cJSON *array, cJSON *item) {
    array = array ? array : cJSON_CreateArray();
    cJSON_AddItemToArray(array, item);
    return array;
}

static cJSON *coordinate(struct text digits, int sign) {
    struct number number;
    if (!number_parse(digits, true, &number))
        return cJSON_CreateNull();
    return cJSON_CreateNumber(sign * number_real(&number));
}

static cJSON *geojson(struct text opening, const char *key, cJSON *contents) {
    size_t length = 0;
    /* No type's name ends in Z or M, which may follow it with no space. */
    while (g_ascii_isalpha(opening.bytes[length]))
        length++;
    while (strchr("zZmM", opening.bytes[length - 1]))
        length--;
    g_autofree char *type = g_strndup(opening.bytes, length);
    cJSON *geometry = cJSON_CreateObject();
    cJSON_AddStringToObject(geometry, "type", type);
    cJSON_AddItemToObjectCS(geometry, key, contents);
    return geometry;
}

static struct node *geometry_literal(struct tree *tree, const char *at, cJSON *geometry) {
    struct shape *shape = shape_from_geojson(geometry, tree->error);
    cJSON_Delete(geometry);
    return tree_geometry(tree, at, shape);
}

/* Bison's own list would run to twenty tokens, so this names the likeliest. */
static int yyreport_syntax_error(const yypcontext_t *context, struct parser *parser) {
    static const struct {
        yysymbol_kind_t token;
        const char *problem;
    } hints[] = {
        {YYSYMBOL_STRING, "expected a value or a property"},
        {YYSYMBOL_YYEOF, "expected an operator, or the end of the filter"},
        {YYSYMBOL_NULL_WORD, "expected NULL"},
        {YYSYMBOL_CLOSING, "expected a closing parenthesis, or more before it"},
        {YYSYMBOL_NUMBER, "expected a coordinate"},
        {YYSYMBOL_AND, "expected AND"},
        {YYSYMBOL_LIKE, "expected LIKE, BETWEEN or IN"},
        {YYSYMBOL_POINT, "expected a geometry"},
    };
    yysymbol_kind_t expected[YYNTOKENS], found = yypcontext_token(context);
    int count = yypcontext_expected_tokens(context, expected, YYNTOKENS);
    const char *problem = "expected an opening parenthesis";
    for (size_t hint = G_N_ELEMENTS(hints); hint-- > 0;)
        for (int i = 0; i < count; i++)
            if (expected[i] == hints[hint].token)
                problem = hints[hint].problem;
    if (found == YYSYMBOL_OPEN_QUOTE)
        problem = "the quote is not closed";
    else if (found == YYSYMBOL_NULL_WORD)
        problem = "NULL is no value; test for it with IS NULL";
    tree_fail(TREE, parser->at, "%s", problem);
    return 0;
}

struct node *parse_cql_text(struct tree *tree) {
    struct parser parser = {.tree = tree};
    if (cql_lex_init_extra(tree->source, &parser.scanner) != 0)
        g_error("out of memory");
    cql__scan_string(tree->source, parser.scanner);
    bool is_parsed = cql_parse(&parser) == 0;
    cql_lex_destroy(parser.scanner);
    return is_parsed ? parser.root : NULL;
}
