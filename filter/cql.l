/* The words of CQL2 text and ECQL. A token is its text, which cql.y reads. */
%option reentrant bison-bridge noyywrap nounput noinput nodefault never-interactive 8bit
%option case-insensitive prefix="cql_" extra-type="const char *"

%top{
#include "cql_parser.h"

#define YYSTYPE CQL_STYPE
/* yyextra follows along in the source, of which flex reads a copy. */
#define YY_USER_ACTION                                                                             \
    yylval->text = (struct text){yyextra, (size_t)yyleng};                                         \
    yyextra += yyleng;

/* Flex defines these two without declaring them. */
int cql_get_column(void *scanner);
void cql_set_column(int column, void *scanner);
}

/* In UTF-8. Letters are about as in XML's names, which leave out spaces and curly quotes. */
MORE     [\x80-\xbf]
SPACE    [ \t-\r]|\xc2[\x85\xa0]|\xe1\x9a\x80|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe2\x81\x9f|\xe3\x80\x80
TWO      [\xc3-\xdf]{MORE}
EDGES    \xe1\x9a[\x81-\xbf]|\xe2\x80[\x8c\x8d\xbf]|\xe2\x81[\x80\xb0-\xbf]|\xe3\x80[\x81-\xbf]
THREE    (\xe1[\x80-\x99\x9b-\xbf]|\xe2[\x82-\xbf]|\xe3[\x81-\xbf]|[\xe0\xe4-\xef]{MORE}){MORE}
LETTER   [a-z_:]|{TWO}|{EDGES}|{THREE}|[\xf0-\xf4]{MORE}{3}

TIME     [0-9]{4}-[0-9]{2}-[0-9]{2}(t[0-9:.]+(z|[-+][0-9]{2}(:?[0-9]{2})?)?)?
DURATION (?-i:PT?[0-9][0-9.YMWDTHS]*)
SLASH    " "*"/"" "*
OPENING  {SPACE}*((z|m|zm){SPACE}*)?"("

%%

{SPACE}+                            ;
srid=4326;                          ;

and                                 return AND;
or                                  return OR;
not                                 return NOT;
i?like                              return LIKE;
between                             return BETWEEN;
in                                  return IN;
is                                  return IS;
null                                return NULL_WORD;
true|include                        return TRUE_WORD;
false|exclude                       return FALSE_WORD;
div                                 return DIV;
before                              return BEFORE;
after                               return AFTER;
during                              return DURING;
tequals                             return TEQUALS;
before{SPACE}+or{SPACE}+during      return BEFORE_OR_DURING;
during{SPACE}+or{SPACE}+after       return DURING_OR_AFTER;

point{OPENING}                      return POINT;
multipoint{OPENING}                 return MULTIPOINT;
(multi)?(linestring|polygon){OPENING} return GEOMETRY;
geometrycollection{OPENING}         return COLLECTION;

{TIME}                              return TIME;
{TIME}{SLASH}({TIME}|{DURATION})    |
{DURATION}{SLASH}{TIME}             return PERIOD;
([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)? return NUMBER;
(statute|nautical)" miles"          |
{LETTER}({LETTER}|[0-9.])*          return NAME;
\"([^"]|\"\")+\"                    return QUOTED_NAME;
'([^'\\]|''|\\(.|\n))*'             return STRING;

[=<>]|"<>"|"!="|"<="|">="           return COMPARISON;
[-+*/%^(,]                          return *yytext;
")"                                 return CLOSING;
['"]                                return OPEN_QUOTE;
.                                   return CQL_UNDEF;
<<EOF>>                             yylval->text = (struct text){yyextra, 0}; return CQL_EOF;
