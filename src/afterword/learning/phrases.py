"""The English phrases that mark a standing instruction or a decision, and those that speak against one."""

import re

from afterword.text.lazy_regex import lazy_regex


def _any(*patterns: str) -> re.Pattern[str]:
    """Compile a pattern that matches any of these, in either case."""
    return lazy_regex("|".join(f"(?:{pattern})" for pattern in patterns), re.IGNORECASE)


# Where a command can start.
_CLAUSE = r"(?:^|[,:;(—] ?|- )(?:(?:and|but|so|also|please|pls|just|oh|btw|ok|no|hey|remember(?: to| that)?)\W+)*"
_YOU = r"(?:you|u)"
_THAT = r"(?:th(?:is|at|ese|ose|e)|it|your|option)\b"
_PLACE = r"(?:repo(?:sitory)?|project|code ?base|monorepo|workspace|team|org|company|product|library|lab|shop|firmware)"
# After "always" or "never", these make a report of it, and no order.
_NO_ORDER = (
    r"(?:mind|been|seen|heard|thought|got|had|saw|said|did|knew|meant|ran|made|told|was|the|this|that|it|in|on|so|an?"
    r"|\w+(?:ed|ing|[^su]s))\b|\w+ is\b"
)
# What developers make, as opposed to what their programs handle.
_WORK_PRODUCT = (
    r"(?:commit(?:s| messages?)?|prs?(?: (?:descriptions?|titles?))?|pull requests?|branch(?:es| names?)"
    r"|(?:bug ?)?fix(?:es)?|migrations?|(?:new|public|exported)(?: \w+){1,2}|comments|docstrings|imports|tests"
    r"|test files|dependencies|changelog|scripts|todos?|push|merge|release|refactor)"
)
_RULE = r"(?:convention|policy|standard|style|rule|practice|norm|habit|preference)s?"

# The sentence says outright that it is to hold beyond the task.
LASTING = _any(
    r"\bfrom (?:now|here|today|this point) on|\b(?:going|moving) forwards?\b(?! (?:through|in|to|with|and|on))",
    rf"{_CLAUSE}(?:in|for) (?:the )?future\b(?! (?:tab|page|view|date|release|version)s?\b)|\bhenceforth\b",
    r"^(?:don'?t|do not|use|avoid)\b(?!.*\b(?:so|because|if)\b).*\bin (?:the )?future\b",
    r"^(?:bitte )?(?:ab (?:jetzt|sofort)|von nun an|niemals|(?:verwende|benutze|nutze|nimm) immer)\b",
    r"^(?:以后|今后|从现在起)[,，]?(?:都|请|不要|别|一律|统一|只|必须)|^永远不要|^今後は",
    r"\b(?:all|any) future \w+|\b(?:for|in|into) (?:later|future) (?:sessions|tasks|work)\b",
    r"\bnow and (?:always|forever)|\bnext time\b(?! i\b| it\b| the\b)|\bthis session and (?:any|every|all)\b",
    r"\b(?:as a|general|house|standing|ground|team|hard|golden) (?:rules?|instructions?|policy)\b|\brule of thumb\b",
    r"^(?:in|for|across) (?:all|any|every) (?:of )?(?:my |our )?(?:projects?|repos?|work),",
)
_ALWAYS = (
    rf"{_CLAUSE}(?:always|never) (?!{_NO_ORDER})\w+",
    rf"\b(?:we|{_YOU}) (?:should |must |can )?(?:always|never) (?!got|get|see|seem|had|did|end|\w+ed\b)\w+",
    r"\bi (?:always|never) (?:want|like|use|prefer)\b|\b(?:don'?t|do not) ever\b|\bever again\b",
    r"[,.] ?(?:always|ever|every time|no exceptions|permanently|for good|in general|each session|period)\W*$",
    r"\bunder no circumstances\b|\boff.limits\b|\bhabit (?:of|to)\b|\bacross the board\b|\bin mind for (?:good|any)",
    r"^by default,? (?!the|it|this|we get)|\bdefault to\b.*\b(?:when|unless)|\bunless i (?:ask|say|tell|explicitly)",
)
_WHENEVER = (
    rf"\b(?:whenever|(?:every|each|any) ?time(?: when| that)?) "
    rf"(?:{_YOU}(?!(?:'?re| are) (?:ready|done|free)| (?:can|like|want|get a)\b)"
    r"|we (?:add|change|touch|write|create))\b",
    rf"^(?:whenever|anytime) there|{_CLAUSE}(?:before|after) (?:any|every|each) {_WORK_PRODUCT}\b",
    rf"\b(?:anything|any|all|every|each|code|everything|whatever)(?: \w+){{0,3}} {_YOU} (?:will )?"
    r"(?:write|add|make|create|give|produce|generate|open|suggest)\b",
    rf"{_CLAUSE}(?:when|if) (?:i (?:ask|say|tell|give|paste)|{_YOU}(?:'re| are)? (?:unsure|not sure|in doubt))\b.*,",
    rf"{_CLAUSE}(?:don'?t|do not) \w+[^.]* when(?:ever)? (?:i|{_YOU})\b",
    rf"{_CLAUSE}prefer (?!{_THAT}).* (?:over|to|whenever|wherever)\b",
    r"\bwithout (?:asking|checking with|my (?:ok|approval|permission|say))",
    r"\b(?:ask|check with) (?:me )?(?:first )?before\b|\bbefore (?:any|every) \w+ that\b",
)
_LIKING = (
    rf"\bi(?:'d| would)? (?:\w+ly |much )?(?:prefer|hate|dislike|can'?t stand) (?!{_THAT}|how|to keep|\w\b)",
    rf"\bmy preference\b.*\bis\b|\bi(?:'d| would) (?:much )?rather {_YOU}\b|\bnot a fan of (?!{_THAT})",
    r"\bonly,? (?:pls|please)\W*$|\bhow i (?:work|like to work|want (?:us|you) to work)\b",
)
_CONVENTION = (
    rf"\b(?:our|the team'?s?|house|project|repo) (?:\w+ )?{_RULE}(?: here)?(?: is| are|:)",
    rf"\b(?:is|are|that'?s|it'?s|be) (?:the|our|team|a|house) (?:\w+ )?{_RULE}\b(?! (?:file|that|library))",
    r"\bby convention\b|^(?:(?:new )?rule|convention|reminder):|\b(?:what|how) we (?:use|do it|do things)\b",
    rf"\bwe (?:only )?(?:use|do|write|prefer|follow|keep|name|put) (?!{_THAT}|not).*"
    r"\b(?:here|not|instead|only|everywhere|style|for (?:all|every\w*))\b",
    r"\bwe (?:don'?t|do not) (?:use|do|allow|commit|write|amend|put|push|merge) "
    rf"(?!{_THAT}|anything)|\bwe (?:don'?t|do not) (?:mock|amend|squash|vendor)\b",
    rf"{_CLAUSE}(?:every|each|all|any|an?) {_WORK_PRODUCT}(?: \w+)? "
    r"(?:must|should|needs?|ha(?:s|ve) to|gets?|go(?:es)?)\b",
    rf"^{_WORK_PRODUCT} (?:here )?(?:must|should always|should never|are always|always|never)\b",
    r"^(?:commit messages|pr \w+|branch names) (?:should|need|follow|are|go|use)|^new \w+(?: \w+)? (?:use|go|get)\b",
    rf"\b(?:keep|make) (?:every|all|each) {_WORK_PRODUCT}\b|\b(?:in|for) (?:all|any|every) (?:new|our) \w+",
    r"\bwe (?:create|add|write|ship) (?:gets?|needs?|must|has)\b",
    r"\b(?:is|are) (?:a )?(?:forbidden|banned|not allowed|no-go|prohibited)\b.*\b(?:here|in (?:this|our))\b",
)
_CORRECTION = (
    rf"{_CLAUSE}(?:stop|quit) (?!working|running|trying|everything|anything)\w{{2,}}ing\b"
    r"(?! (?:this|that|it|there|here|now)\b)",
    r"\b(?:times? i(?:'ve| have)?|how many times)\b.*\b(?:say|said|told|tell)\b",
    r"^no more (?!than|change|quest|edit|error|warning|fail|issue|problem|crash|bug)(?!.*\bthank)",
    r"\bi(?:'ve| have)? (?:already )?told you (?:before|already)\b|\bi keep (?:telling|having to)\b",
)
_HOW_TO_TALK = (
    r"\b(?:keep|make|in|of|from) (?:all )?your (?:answers|replies|responses|summaries|explanations|messages)\b",
    r"\bkeep (?:answers|replies|responses)\b|\b(?:answer|reply|respond|talk|speak)(?: to me)? in (?-i:[A-Z])\w+",
)
_BAN = (
    r"\b(?:is|are)(?: a)? (?:frowned upon|hard no|no-go|never (?:acceptable|ok(?:ay)?)|out of bounds for you)\b",
    r"\b(?:is|are) (?:banned|forbidden) outside\b|\b(?:has|have) no place in (?!this|that|the)",
    r"\b(?:is|are)(?:n'?t| not) (?:welcome|allowed in our|something we (?:use|do))",
    r"\b(?:never|not to be) (?:hand.edited|edited by hand)|\bwe (?:don'?t|do not) (?:tolerate|take on)\b",
    r"^(?:don'?t|do not) (?!need|see|want|have).*\bany ?more\b|\bnot ever\b|\b(?:fails?|rejected in) review\b",
    r"\bdrives me (?:up the wall|crazy|nuts|mad) when you\b|\bi (?:hate|don'?t like) it when you\b|\bpet peeve\b",
)
_HABIT = (
    rf"^(?:in \w+,? )?we (?:stick to|say|name|write) (?!{_THAT}|an?\b|to\b).*(?:,| and )",
    rf"^i like (?!{_THAT}|how|what|where|both|all|them|\w\b)\w+.*(?:s\b|first)",
    r"\bi(?:'d| would) rather have\b.* than\b|\bway i like to work\b|\bmy (?:\w+ )?(?:rule for|philosophy)\b",
    r"\bwe(?:'re| are) an? \S+ shop\b|\bi(?:'m| am) an? \S+ person\b|\bthat'?s \w+ policy\b",
    r"\b(?:as a (?:general thing|matter of policy)|a general note|here and everywhere else)\b|, each and every time",
    r"\bdo (?:that|this|so) by default\b|, (?:goes|applies) (?:for|to) (?:any|every|all)\b|\w+ your default\W*$",
    r"\bhow (?:we do|this team (?:works|operates)|i (?:like|want) (?:all|every))\b",
    rf"{_CLAUSE}(?:before|after) (?:any\b.*, (?:tell|ask|show) me|you \w+ any\b)",
    r"\b(?:any|every) (?:\w+ ){1,2}(?:you ever|we (?:write|build))\b|^our (?:\w+ ){1,2}(?:never|always) uses?\b",
    rf"^{_WORK_PRODUCT}(?: \w+)? (?:here (?:use|go|are (?!\w+ing|all|\w+ed))|(?:use|sit|go|live)\b.*\bhere\b)",
    r"\b(?:in|for|across) all (?:of )?(?:my|our|your) (?:projects|repos|work)\b|\bin (?:every|any) session\b",
    r"\bin (?:every|all) (?:of )?(?:your )?(?:answers?|repl(?:y|ies))\b|\bnew ones (?:must|should|follow)\b",
)
# The sentence reads like a rule, without saying how long it holds.
STATES_A_RULE = _any(*_ALWAYS, *_BAN, *_HABIT, *_WHENEVER, *_LIKING, *_CONVENTION, *_CORRECTION, *_HOW_TO_TALK)

# Together, these two make a convention.
HERE = _any(
    rf"\b(?:in|for|on|across|throughout) (?:this|our|the whole) (?:{_PLACE}|[\w ]{{0,12}}\bcode)\b",
    r"\b(?:in|across) (?:all (?:of )?)?our \w+|\baround here\b|\beverywhere in\b",
    rf"\bthroughout the {_PLACE}|\b(?:in|on) my projects\b",
    r"\b(?:in|for|across) (?:all|any|every) (?:of )?(?:my )?(?:projects?|repos?)\b",
)
NORM = _any(
    r"(?:,|\w+s) not\b|\b(?:never|always|only|must|avoid|instead|rather than|prefer|ha(?:ve|s) to|nobody)\b",
    rf"{_CLAUSE}(?:use|don'?t|do not|no|keep|follow|all|every|stick)\b|, no \w+",
    r"\w+s\b[^,]* (?:should|need|go|lives?|belongs?|sit|get|stay|start with|follow|are (?:named|written|kept))\b",
    r"\b(?:is|are) (?:\w+ )?(?:\w*case|typed|style|reserved)\b|\b(?:don'?t|doesn'?t) (?:get|talk|belong)\b",
    r"\b(?:logic|code) (?:lives|goes|belongs|stays)\b|\bare \w+ style\b",
)

# What the sentence means is in the sentence before.
POINTS_BACK = _any(
    r"^(?:and |please )?(?:that|this|same|it|applies|goes)\b(?! is the \w+ time)",
    r"^(?:[\w']+ ){1,2}(?:that|this|them|it)\b(?! (?:the|we|i|you)\b|:| in mind.*:| a habit to)",
    rf"^(?:no exceptions|always|every (?:single )?(?:time|session)(?: with this)?|(?:team|house) {_RULE})\W*$",
    r"\b(?:have to|keep) (?:say|repeat|tell)\w* (?:it|this|that)\b|^(?:ever|i want that in .*)\W*$",
)
GENERALISES = _any(
    r"\b(?:every time|always|each time|generally|in general|permanently|no exceptions|in any code|learn this)\b",
    r"\b(?:goes|same|applies|holds|is) (?:for|to) (?:all|every\w*|any\w*)\b|\b(?:have to|keep) (?:say|repeat|tell)",
    rf"\b(?:team|house|our|normal|default) (?:{_RULE}|way)\b|\bremember (?:this|that|it)\b|^ever\b|\bas law\b",
)

# What follows is a fact to keep. "Remember to" gives a task.
REMEMBER = _any(
    r"^(?:(?:ok(?:ay)?|oh|also|and|btw|please|pls|can you)\W+)*(?:remem?ber|merke? dir)"
    r"(?:(?: this| that)?[:,]| that(?! (?:one|bug|time|thing|issue|error|we still|(?:\S+ ){1,2}(?:you|we|i|from))\b)"
    r"| (?=(?!that|when|how|what)(?:\S+ ){1,3}(?:is|are|use)\b)) *(?:dass )?(?!to\b)(?=\S)(?<![a-z])",
    r"^(?:请?记住|覚えておいて(?:ください)?)[:：,，、]? ?",
)

DECIDED = _any(
    r"(?:\b(?:we|product|everyone|maintainers|leads?|management|cto)|(?:^|the |our )team)(?:'ve| have| has| all)? "
    r"(?:finally |now |just )?(?:decided(?! nothing| to (?:call it|stop for|take a))"
    r"|agreed|settled on|chose|chosen|picked|opted|concluded|voted|ruled out"
    r"|standardi[sz]ed|landed on|committed to|went with|(?:made|took) (?:the|that|a) (?:call|choice|decision))\b",
    r"\bi(?:'ve| have)? (?:decided|settled) (?:on|against|that|we|to (?:use|go with|drop|keep|switch|move|stay))\b",
    r"^(?:final |the )?decision(?: made)?(?::| is| was)|\b(?:the|my|our) (?:final )?(?:decision|call|verdict) is\b",
    r"\b(?:is|it'?s|that'?s|been|was) (?:now |all )?(?:decided|settled|agreed|locked in|signed off)"
    r"(?: that\b|\W*$|[,:;])",
    r"\bmade up (?:my|our) minds?\b|^final call\b|\b(?:that'?s|decision is) final\b|\bas agreed\b",
    r"(?:\b(?:we(?:'re| are|'ll| will)|i(?:'m| am)|let'?s) |^)(?:go(?:ing)?|stick(?:ing)?|stay(?:ing)?) with "
    rf"(?!{_THAT}|what|\w\b).*\b(?:for|as|over|instead|because|not)\b",
    r"\bwe(?:'re| are) (?:\w+ly )?(?:standardi[sz]ing on|adopting|deprecating|retiring|sunsetting|dropping support"
    r"|(?:switching|migrating|moving|replacing)\b.* (?:to|with|off))\b",
    rf"\bwe(?:'ll| will| are going to|'re going to) (?:use|adopt) (?!{_THAT}).* (?:for|as|instead)\b",
    r"\bsigned off(?: on\b|:)|\b(?:adr|rfc)\b.{0,12} (?:accepted|approved|passed)|^outcome of .*(?:meeting|call)\b",
    r"^(?:decided|settled|agreed)(?::| on| against| that)|^decision from\b|\bit'?s official\b|\blet'?s lock it in\b",
    r"\b(?:debate|question|discussion) is (?:over|closed|settled)\b|\bour (?:pick|choice) for .* is\b|\bis final:",
    r"\bwe\b.{0,60} and (?:went with|chose|picked|settled on)\b|\bwe(?:'ve| have) resolved to\b|\bvoted on it\b",
    r"\b(?:leadership|legal|engineering|security|the board) (?:has )?(?:approved|agreed)\b|\bproposal was rejected\b",
    r"\bbeing (?:retired|replaced|dropped)\b.*\b(?:confirmed|official|approved)",
)

# What speaks against a rule: it is not settled, or is a question.
UNSETTLED = _any(
    r"\b(?:maybe|perhaps|might|what if|wonder\w*|i'?m not sure|^not sure|leaning|thinking (?:of|about|out)"
    r"|considering|suppose|hypothetical\w*|some ?day|at some point|we could|could we|should we|whether|used to"
    r"|last (?:job|company)|if we)\b",
    r"(?:n't|\bnot|\bnothing'?s?|\bnever) (?:been |yet |really )?(?:decided|settled|agreed|chosen|picked)",
    r"\b(?:says?|said|wrote|writes|prints?|printed|reads|claims?|suggests?|recommends?|told (?:me|us)|according to)\b"
    r"(?! (?:it|so|this|before|plainly|when)\b).* (?:always|never|prefer|decided)",
    r"\b(?:why|how come|forgot|forget (?:why|which|what)|find (?:out )?(?:where|when)|remind me)\b.*"
    r"\b(?:we|i) (?:always|never|decided|chose|picked|use|agreed)",
    r"\b(?:we(?:'ll| will| may| can)|will|would be)\b.* in (?:the )?future|future,? (?:we(?:'ll| will| may)|it)\b",
)
QUESTION = _any(r"^(?:why|what|how|is|are|does|did|do (?:we|you)|should)\b", r"^(?!.*\b(?:can|[cw]ould) you\b).*\?$")
# The sentence says how the program behaves, or is to.
ABOUT_THE_PROGRAM = _any(
    r"^(?:\w+ \w+ on,? |going forward,? |in (?:the )?future,? )?(?:the|this|that|it|users?|customers?|our \w+)\b"
    r"(?: [\w/.`-]+){0,4}? (?:should|must|will|needs to|has to|always|never|keeps|seems)\b(?!.*\byou\b)",
    r"^(?:please |now |can you |could you )?(?:add|make(?! sure| it a habit| that your)|implement|build|create|change"
    r"|update|find|search|list|check|rename|replace|remove|delete|convert|write an?|show|explain|audit|look|grep"
    r"|bump|count|migrate|refactor|fix|ensure|verify)\b(?!.*\byou\b)",
    r"\b(?:always|never) (?:return|throw|raise|show|display|render|redirect|retry|send|round|block|crash|fail)\b",
    r"\b(?:that'?s|which is|hence) (?:why|the (?:\w+ )?(?:leak|bug|cause|problem|issue|reason))\b",
    r"\bshould (?:\w+ )?(?:pass|work|be (?:green|fine|fixed))\b",
    r"^(?!(?:always|never|don'?t)\b).*\b(?:crash\w*|fail(?:s|ed)|broken|hangs?|times? out|slow|flaky)\b"
    r"(?!.*\b(?:you|use|instead)\b)",
)

# A line that ends in a colon, and what it says of the lines below it.
INTRODUCES_RULES = _any(
    r"^(?!.*\b(?:lint\w*|validation|business|password|their|says?)\b).*"
    r"\b(?:my|our|few|some|repo|project)\b.*\b(?:conventions|preferences|rules)\b"
)
# After a task, a bare "always" or "never" specifies the task, unless it is about how the agent works.
GIVES_A_TASK = _any(r"^(?:please |now |can you )?(?:add|implement|build|create|write|fix|make|change|update)\b")
SPECIFIES = _any(
    r"^(?:always|never) (?!.*\b(?:use|run|ask|tell|answer|commit|push|merg|branch|test|lint|format|touch|edit|install"
    r"|comment|doc|hard.?cod|you)\w*)"
)
HAS_A_VERB = _any(r"\b(?:\w+s|are|have|use|need|must|should|can|will|do|\w+n't|never|always|only|i|we|you)\b|[^ -~]")
# It asks only whether the rule was understood.
TAG_QUESTION = _any(r"(?:,? ok(?:ay)?\?+$)|, (?:got it|understood|clear|alright)\?+$")
SARCASM = _any(r"^(?:oh )?(?:great|wonderful|brilliant|thanks a lot),.*\b(?:just|exactly) what i\b|\bjk\b|/s$")
QUOTED = _any(r"\"[^\"]*+\"|“[^“”]*+”|(?<!\w)'[^']*+'(?!\w)|`[^`]*+`")
LEAD_IN = _any(
    r"^(?:(?:ok(?:ay)?|no+(?=[,.!]| no\b)|nope|ugh|oh|hey|also|and|but|btw|by the way|separately|again|fyi|ps|please"
    r"|one (?:more |other )?thing(?: though)?|for the (?:record|last time)|remember(?: that| this)?(?! to)|wtf|ffs|dude"
    r"|(?:i said|i told you(?: to)?|how many times do i have to tell you|make sure (?:to|you))(?=\W+(?:always|never))"
    r")\b[\s,.:;!—-]+)+"
)
