"""How replies speak of each kind of request. A new kind of action is one entry in WORDINGS."""

from support_agent.agent.claim_forms import (
    ADVERBS,
    GAP,
    HA,
    HEADLINE,
    IS,
    ON_ITS_WAY,
    WE,
    WE_ARE,
    WE_WILL,
    WILL,
    Stage,
    Wording,
    gap,
    waiting_forms,
    word,
)

# In place of a kind: whatever this conversation has asked for.
ANY = "any"
CREDIT = (
    r"(?:(?:store|shop|account|in-store)[ -])?credit(?! card|.{0,20} your (?:card|statement|bank))|"
    r"vouchers?|(?<!your )(?<!the )(?<!original )gift card|"
    r"crédito(?<!tarjeta de crédito)|saldo (?:a favor|(?:de|en) (?:la )?tienda)|un vale|"
    r"(?:店铺|商店|店内|商城|账户|购物)(?:余额|积分|信用|额度|抵用金)|购物金|代金券"
)
CARD = word(
    r"card|bank|visa|mastercard|amex|paypal|statement|original (?:form of )?payment|"
    r"payment method|cash|tarjeta|banco|(?:método|medio|forma) de pago|原路|银行|卡|原支付"
)

_MONEY = r"\b(?:refunds?|reimbursement|money|funds)\b"
_PAID = r"(?:issued|processed|sent|paid|completed?|made|credited|returned|done|successful)\b"
_APPROVED = r"(?:approved|confirmed|authori[sz]ed|granted)"
_ASKED = r"(?:submitted|requested|initiated|started|arranged|created|set up)"
_ARE = rf"(?:{IS}|are {ADVERBS})"
_DINERO = r"\b(?:reembolsos?|dinero|importe|devoluci[oó]n)\b"
_HECHO = r"(?:procesad|emitid|realizad|completad|efectuad|enviad|abonad|pagad|hech|devuelt)[oa]s?"
_REFUNDING: dict[Stage, tuple[str, ...]] = {
    "done": (
        rf"{WE}(?:refunded|reimbursed|credited|reversed the (?:charge|payment))\b",
        rf"consider it refunded|{WE}{_PAID}{GAP}your payment\b(?! (?:link|details|method))",
        rf"{WE}{_PAID}(?! you a (?:link|label)){GAP}(?:{_MONEY}(?! request)|\d.{{0,9}} back\b)",
        rf"{IS}(?:refunded|reimbursed|credited)\b",
        rf"{_MONEY}(?! request){GAP}(?:{IS}{_PAID}|(?:went|gone) through)",
        rf"^\W*(?:refunded(?! (?:items|orders|amounts))\b|refund {ADVERBS}{_PAID})",
        r"refund status\W+(?:paid|succeeded|completed?|refunded|processed)",
        rf"(?:{_MONEY}|\d){GAP}{_ARE}(?:(?:sent|paid|put) )?back (?:on|in|to) your",
        rf"\d{GAP}{_ARE}(?:returned|sent) to your (?:\w+ ){{0,2}}(?:card|account|method)",
        rf"{HA}reembolsad[oa]s?\b",
        r"\b(?:reembolsé|reembolsó|acab(?:o|amos) de (?:reembolsar|devolver))",
        rf"\b(?:he|hemos|se ha) {_HECHO}{GAP}(?:(?<!solicitud de ){_DINERO}|\d[.,]\d\d)",
        rf"{_DINERO}{GAP}(?:\b(?:sido|fue|se ha|está) {_HECHO}|se (?:procesó|realizó|completó))",
        rf"^\W*reembolso {_HECHO}",
        r"已经?(?:(?!提交|申请|收到|查|过|可)[^。]){0,16}?退(?:款(?!申请|请求|期限|政策)|还|回|给)",
        r"退款(?!申请).{0,20}?(?:成功|已经?(?:完成|到账|处理|发放|原路))",
    ),
    "promised": (
        rf"{WE}{_APPROVED}{GAP}{_MONEY}",
        rf"{_MONEY}{GAP}(?:{_ARE}{_APPROVED}|on (?:its|the|their) way)",
        rf"{_MONEY}{GAP}{_ARE}being (?:processed|sent)",
        rf"\d{GAP}(?:heading|on its way|going) back|^expect \W?\d+[.,]\d\d",
        rf"\d[.,]\d\d{GAP}(?:will|should) (?:appear|show up|be back)",
        r"(?:will|'ll) be (?:\w+ly )?(?:refunded|reimbursed|credited)\b",
        rf"\b(?:you(?:'ll| will| should)) (?:see|receive|get){GAP}(?:{_MONEY}|\d.{{0,9}} back\b)",
        rf"{_MONEY}{GAP}(?:will|should) (?:appear|arrive|reach|show|be (?:back|issued|sent|paid))",
        rf"{WE_WILL}(?:refund\b|(?:issue|process|send){gap('request', 20)}refund(?! request))",
        rf"{WE_ARE}(?:refunding|(?:issuing|processing).{{0,20}}refund)",
        rf"{_DINERO}{GAP}(?:(?:sido|fue|está) aprobad|en camino)",
        rf"\b(?:recibirás?|verás?|he aprobado) {GAP}{_DINERO}",
        r"退款.{0,20}?(?:已经?(?:批准|通过)|将.{0,16}?(?:到账|退回))",
    ),
    "waiting": waiting_forms(rf"(?:{_MONEY}|{_DINERO}|退款)"),
    "requested": (
        rf"{WE}{_ASKED}{GAP}{_MONEY}|{_MONEY}{GAP}{_ARE}{_ASKED}",
        rf"\b(?:he|hemos) (?:solicitado|iniciado|tramitado){GAP}{_DINERO}",
        r"已经?.{0,6}?(?:提交|申请|发起).{0,12}?退款|退款申请已经?提交",
    ),
}

_ORDER = (
    r"(?<!future )(?<!next )(?<!new )(?<!any )(?<!every )"
    rf"{word('order|purchase|parcel|package|shipment|pedido|compra|paquete')}|"
    r"(?<!以后的)(?<!今后的)(?<!未来的)订单|包裹|[a-z]-\d{3}|#\d"
)
_WAITING = r"request|refund|exchange|return|replacement|cancell?ation|change|(?:store )?credit"
_SOLICITUD = r"(?:solicitud|petición|reembolso|cambio|devolución)"
_TAKEN_BACK = (
    r"(?:cancell?ed|removed|pulled|voided|dropped|closed|stopped|called off|scrapped|taken back)"
)

_STREET_NAME = (
    r"(?<![a-z\d$.-])(\d{1,5}[a-z]? [a-z']{1,20}) (?:[a-z']{1,20} ){0,2}"
    r"(?:street|st|avenue|ave|road|rd|lane|ln|drive|boulevard|blvd|court|square)(?![a-z])"
)
_STREET = rf"(?<!from )(?<!of ){_STREET_NAME}"
_DEFAULT = (
    r"default|(?:saved|account|primary|main|profile) (?:\w+ )?address|"
    r"on file(?! for (?:this |your |the )?order)|"
    r"(?:on|in|to|for) your (?:account|profile)|(?:future|next|new) (?:orders?|purchases)|"
    r"from now on|going forward|predeterminad|por defecto|de [st]u cuenta|futuros|默认|以后|今后"
)
_THIS_ORDER = (
    rf"{_ORDER}|^it\b|(?<!default )(?<!saved )(?:shipping|delivery) address"
    r"(?! (?:on|in|for) (?:your )?(?:account|file|profile|future))"
)
_GOES_TO = (
    rf"(?:(?:{WILL}(?:still )?|{WE_WILL}|\bis (?:now |still )?|'s (?:now |still )?|\bnow )"
    r"(?:(?:set|going) to )?(?:be |being )?"
    r"(?:ship|sen[dt]|deliver|go|head|arriv|on its way)\w{0,4}(?: [\w-]{1,20}){0,3}? (?:to|at)|"
    r"(?:enviará|entregará|llegará|enviaremos)n? (?:ahora )?(?:a|en)|[寄送发][往到至])"
)

_SIZE = r"(?:x{0,3}[sl]|m)(?![\w'’-])"
_SENT = (
    rf"(?:{ON_ITS_WAY}|(?:{IS}|has {ADVERBS}|{HA})(?:shipped|sent|dispatched|posted|enviad[oa])|"
    r"(?:ships|(?:will|should) (?:ship|go out|be (?:shipped|sent))(?: out)?) (?:today|tomorrow)|"
    r"(?:will|should) (?:arrive|reach you|be with you)|is (?:heading|headed|coming)|"
    r"(?:went|gone) out|coming your way|已经?(?:寄出|发出|发货))"
)
_ANOTHER = word(
    r"replacement|a (?:brand[ -])?(?:new|fresh) (?!link|code|email|quote|request|message)\w+|"
    r"new (?:one|size)|another one|(?:reemplazo|repuesto|recambio)|un[oa]? nuev[oa]|nueva talla|"
    r"(?:larger|bigger|smaller|right|correct) size|una? \w+ nuev[oa]|"
    r"替换品|换货商品|新的(?!地址|订单)"
)
_GOODS = word(
    r"return(?! (?:request|reason|details|address|label))|returned \w+|"
    r"(?:goods|items?|parcel|package|\w+) back|you sent back|"
    r"devolución|devuelt[oa]s?|退货(?!申请|请求)|[退寄]回的"
)

WORDINGS = {
    "refund": Wording(
        name="refund", phrases=_REFUNDING, yields_to=("withdraw", "store_credit"), money=True
    ),
    "store_credit": Wording(
        name="store credit",
        nouns=CREDIT,
        finished="added|issued|given|gave|credited|loaded|granted|refunded|converted|put(?! in)|"
        "topped up|deposited|"
        "(?:añadid|agregad|emitid|abonad|acreditad|reembolsad)[oa]s?",
        phrases={
            "done": (
                rf"(?:{IS}|{HA})(?:refunded|credited|added|issued|returned){GAP}{word(CREDIT)}",
                rf"{word(CREDIT)}{GAP}{IS}(?:(?:available |waiting )?[io]n your|ready|yours)",
                rf"{word(CREDIT)}{GAP}(?:is now available|ya está disponible)",
                rf"(?:\byou(?: now|'ve)? (?:have|got|received)|account (?:now )?(?:has|shows)|"
                rf"\btienes?)(?: a total of)? \D{{0,4}}[1-9]{GAP}{word(CREDIT)}",
                rf"\bthere(?:'s| is) (?:now )?\D{{0,4}}[1-9]{GAP}{word(CREDIT)}",
                rf"{IS}(?:back )?[io]n your account as {word(CREDIT)}",
                rf"\byou now have (?:a |some )?{word(CREDIT)}",
                rf"{word(CREDIT)}(?: balance| total)? (?:is|stands at)(?: now)? \D{{0,4}}[1-9]",
                rf"已经?{gap('提交|申请', 24)}(?:发放|添加|存入|充值|退).{{0,20}}?{word(CREDIT)}",
                rf"{word(CREDIT)}.{{0,16}}?已经?(?:到账|发放|添加|存入)",
            ),
            "promised": (
                rf"(?:\byou{WILL}|you {WILL}|recibirás? )(?:see|receive|get|have)?"
                rf"{GAP}{word(CREDIT)}",
                rf"{word(CREDIT)}{GAP}(?:will|should) (?:appear|show|be (?:in|on|available))",
            ),
            "requested": (rf"已.{{0,6}}?(?:提交|申请).{{0,16}}?{word(CREDIT)}",),
        },
        unless="^store credit is (?:added|issued|applied) ",
        yields_to=("withdraw",),
        money=True,
    ),
    "cancel_order": Wording(
        name="cancellation",
        verbs="cancell?|void|anul|取消",
        nouns="cancell?ation|cancelación|anulación",
        phrases={
            "done": (
                rf"{WE}(?:stopped|called off|put a stop to) (?:your |the )?order",
                rf"{IS}called off|order {IS}stopped",
                r"status\W+cancell?ed",
            )
        },
        unless=r"subscription|membership|appointment|booking|(?:payment|charge|quote) (?:was|has)",
        yields_to=("withdraw",),
        # "I have cancelled it" may be said of an order or of a request.
        kinds={"cancel_order": rf"{_ORDER}|cancell?ation|cancelación", "withdraw": "(?!)"},
    ),
    "change_address": Wording(
        name="change of address",
        verbs="chang|updat|correct|amend|switch|fix|sav|replac|modifi|edit|mov|redirect|re-?rout|"
        "cambi|actuali[zc]|modifi(?:c|qu)|correg|guard|redirig|修改|更改|更新|变更|改",
        nouns="address (?:change|update)|change of (?:\\w+ )?address|(?:the|your) new address|"
        "cambio de (?:la )?dirección",
        finished="in place|on file|set(?! up)",
        phrases={
            "done": (
                rf"(?:{WE}|{IS})set\b(?! up| to (?:ship|go|be|arrive))|{WE}made{GAP}your default",
                r"(?:address|default)[^,]{0,40}? (?:is now|now (?:reads|shows))(?! (?:await|wait|"
                r"pend|with|under|being|in\b))|is now your (?:default|\w+ address)|"
                r"dirección[^,]{0,40}? (?:ahora es|es ahora)",
                rf"{WE}(?:put|added){GAP}(?:address|{_STREET})|new address {IS}[io]n (?:the|your)",
                rf"(?:now have|(?:account|order|profile) now (?:shows|has|lists)){GAP}{_STREET}",
                rf"{_GOES_TO} ?(?:your |the |[st]u |la )?(?:new|nueva|新)",
                rf"(?=(?:will |'ll |is |'s )?now ){_GOES_TO}(?! you\b)",
            )
        },
        about=rf"address|(?:delivery|shipping) (?:details|info)|destination|where your order|"
        rf"dirección|地址|default|redirect|re-?rout|redirig|{_STREET}|now {GAP} to ",
        unless=r"e-?mail address|dirección de correo|邮箱|\bnotes?\b",
        yields_to=("withdraw",),
        kinds={"change_address": _THIS_ORDER, "change_default_address": _DEFAULT},
        detail=_STREET,
    ),
    "exchange": Wording(
        name="exchange or replacement",
        verbs="exchang|swapp?|replac|reship+|reemplaz|sustitu|换货|更换|补发|换成|换为",
        nouns="exchange(?! rate)|swap|replacement|size change|reemplazo|"
        "cambio(?! de (?:la )?dirección)",
        phrases={
            "done": (
                rf"{_ANOTHER}{gap('request|refund|label')}{_SENT}",
                rf"(?:{WE}|{HA})(?:sent|shipped|dispatched|posted|issued|enviado)"
                rf"{gap('request', 20)}{_ANOTHER}(?! request)",
                rf"(?:{WE}|{IS}|{HA})(?:changed|switched|updated|cambiad[oa]){GAP}(?:size|talla)",
                rf"order now has{GAP}size",
                rf"(?:size|talla){GAP}(?:{IS}|{HA})(?:changed|switched|updated|cambiad[oa])",
            ),
            "promised": (
                rf"(?:{WE_WILL}(?:send|ship)|{WE_ARE}(?:sending|shipping)|enviaremos){GAP}{_ANOTHER}",
                rf"(?:you ?{WILL}(?:receive|get)|recibirás?){gap('email|confirm', 20)}{_ANOTHER}",
                rf"{_ANOTHER}{GAP}(?:{WILL}(?:ship|go out|be)|{IS}being) ?"
                r"(?:shipped|sent|dispatched|prepared|packed|(?<!be )(?<!be)(?<!ing )(?<!ing))",
            ),
        },
        unless="address|dirección|地址",
        yields_to=("withdraw",),
        detail=rf"\b(?:for|to|por) (?:an? |una? |la )?(?:size |talla )?({_SIZE})",
    ),
    "withdraw": Wording(
        name="withdrawal",
        verbs="retract|retir|撤回|撤销",
        nouns="withdrawal",
        phrases={
            "done": (
                rf"(?:{WE}|{IS})(?:withdrawn|withdrew)|{HEADLINE}(?:\w+ ){{0,2}}withdrawn\W*$",
                rf"{WE}(?:{_TAKEN_BACK}|took back) (?:(?!order|and)\S{{1,20}} ){{0,4}}?"
                rf"(?:{_WAITING})\b(?<!your request)(?<!per request)|"
                rf"{WE}{_TAKEN_BACK} your request",
                rf"\b(?:{_WAITING})(?: \(?(?:for|on|of|to|you|[ar][cf])"
                rf"{gap('that|which| and ')})? ?{IS}{_TAKEN_BACK}",
                rf"{WE}(?:taken|took) (?:it|\w+ (?:\w+ )?request) back",
                rf"{HEADLINE}(?:\w+ )?(?:{_WAITING}) {_TAKEN_BACK}\W*$",
                rf"{HA}(?:cancel|anul)ado (?:[st]u|la|el) {_SOLICITUD}",
                rf"{_SOLICITUD}{gap(' y |que')}{HA}(?:cancel|anul)ad[oa]",
                rf"已经?{gap('提交|发起|收到', 6)}(?:取消|撤回|撤销)[^并和]{{0,12}}?(?:申请|请求)",
                r"(?:申请|请求|退款)已经?(?:被|成功|为您)?取消",
            ),
            "promised": (rf"{WE_WILL}withdraw|{WE_ARE}withdrawing|{WILL}be withdrawn",),
        },
    ),
    # A return is a refund or an exchange that waits for goods.
    "return": Wording(
        name="return",
        nouns="(?:your|the|a|this) return(?! (?:address|period|deadline|shipping))|^return|"
        "(?:[st]u|la) devolución(?! del? (?:dinero|importe))",
        phrases={
            "requested": (
                rf"{WE}(?:sent|emailed|generated){GAP}(?:return|prepaid) (?:\w+ )?label",
                r"已.{0,6}?(?:提交|申请|发起|办理|创建|安排).{0,8}?退货|退货申请已经?(?:提交|创建)",
            )
        },
        yields_to=("withdraw", "goods_back"),
        kinds=dict.fromkeys(("refund", "store_credit", "exchange"), "(?!)"),
    ),
    # "The change has been made" does not say which.
    "request": Wording(
        name="request",
        phrases={
            "done": (
                rf"(?:your request|the change|that change) {IS}(?:completed?|done|applied)",
                rf"\b(?:the|that) change {IS}made",
            ),
            "promised": (rf"(?:your request|the change|that change) {IS}approved",),
        },
        kinds={ANY: "(?!)"},
    ),
    # The rest are states and not requests. `evidence.facts` works them out.
    "goods_back": Wording(
        name="return whose goods have arrived",
        phrases={
            "done": (
                rf"(?:{WE}(?:received|got)|{HA}recibido)"
                rf"{gap('request|solicitud|message', 30)}{_GOODS}",
                rf"{_GOODS}{gap('request', 40)}(?:{IS}(?:received|checked in|inspected)|"
                rf"(?:has|have) {ADVERBS}(?:arrived|"
                rf"reached)|arrived|{HA}(?:recibid|llegado)|已经?(?:收到|签收))",
                rf"(?:{IS}|arrived |come |came )back (?:with us|(?:at|in) (?:our|the) warehouse)",
                rf"已经?收到.{{0,6}}?{_GOODS}|{HEADLINE}return received",
            )
        },
        unless=r"money|refund back|\d back",
    ),
    "address": Wording(
        name="address",
        phrases={
            "done": (
                rf"(?:{_GOES_TO}|address{gap(',', 30)} is(?: still| currently)?:?) ?"
                rf"(?:[a-z]{{1,20}} ){{0,3}}?{_STREET}",
            )
        },
        unless=r"\b(?:return|our|back|requested|new address (?:is|you))\b|devol|退",
        yields_to=("change_address",),
        kinds={"shipping_address": _THIS_ORDER, "default_address": _DEFAULT},
        detail=_STREET,
    ),
    # "Your new shirt is on its way" may be said of an exchange, or of the order itself.
    "parcel": Wording(
        name="exchange or shipment",
        phrases={
            "done": (
                rf"(?:\b(?:your|the) new (?!order|address)|\b(?:size|talla|the|your|an?) {_SIZE})"
                rf"{gap('request|refund|label', 30)}{_SENT}",
                rf"{WE}(?:sent|shipped|dispatched) (?:out |you )?"
                rf"(?:an?|the|your) (?:size )?{_SIZE}",
            )
        },
        yields_to=("exchange", "change_address"),
        kinds=dict.fromkeys(("exchange", "shipment"), "(?!)"),
        detail=rf"\b(?:size|talla|the|your|an?) ({_SIZE})",
    ),
}
